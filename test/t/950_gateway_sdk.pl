# The gateway, as the Azure SDK sees it.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests(map { "$_.test.js" } qw(send receive settle streaming sessions topics errors rights throttle tls websocket));

done_testing();
