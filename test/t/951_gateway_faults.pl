# What the SDK's clients see when the gateway or the database fails.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('outages.test.js', 'chaos.test.js');

done_testing();
