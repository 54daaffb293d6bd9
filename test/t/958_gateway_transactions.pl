# The gateway's AMQP transactions, and the entities that it keeps for its clients.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('transactions.py', 'ties.py');

done_testing();
