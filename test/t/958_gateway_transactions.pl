# The gateway's AMQP transactions.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('transactions.py');

done_testing();
