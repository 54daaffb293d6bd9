# Messaging over HTTP, and the manual's commands for it.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('rest.py');

done_testing();
