# The gateway under clients that act at random, while the database stalls and drops it.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('churn.py');

done_testing();
