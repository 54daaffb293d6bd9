# Reading a stream through the gateway.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('reading_streams.py');

done_testing();
