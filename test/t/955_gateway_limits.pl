# The gateway's limits, its use of memory and connections, and its options.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('limits.py', 'resources.py', 'memory.py', 'options.py', 'status.py', 'locks.py',
	'streams.py', 'deleting.py');

done_testing();
