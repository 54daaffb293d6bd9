# Messaging through the gateway, with the official SDK for JavaScript.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Gateway qw(run_gateway_tests);
use Test::More;

run_gateway_tests(map { "$_.test.js" } qw(send receive settle streaming sessions topics errors rights tls));

done_testing();
