# Messages come through the gateway unchanged, and make sense in SQL on the way.
use strict;
use warnings;

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests('roundtrip.test.js', 'roundtrip.py');

done_testing();
