# sb.report_waiters(): receivers that wait behind a listener count in sb.stats.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my ($first, $second, $direct) = map { $node->session } 1 .. 3;

sub waiters
{
	return $node->query(q{SELECT waiters FROM sb.stats WHERE entity = 'q'});
}

sub report
{
	my ($session, $channel, $count) = @_;

	return $session->query("SELECT sb.report_waiters('$channel', $count)");
}

$node->query(q{SELECT sb.create_queue('q')});
my $channel = $first->query(q{SELECT sb.listen('q')});
is(waiters(), 0, 'a listener is no waiter by itself');
is(report($first, $channel, 5), 't', 'it may report');
is(waiters(), 5, 'and its receivers then count');
report($first, $channel, 3);
is(waiters(), 3, 'a report replaces the last');

is(report($second, $channel, 7), 'f', 'a connection that does not listen may not report');
is(report($first, 'nonsense', 7), 'f', 'nor is there anything to report on an unknown channel');
like($first->error_of("SELECT sb.report_waiters('$channel', -1)"), qr/waiters must not be negative/, 'a negative number is refused');
is(waiters(), 3, 'none of which changes the count');

my $dead_letters = $second->query(q{SELECT sb.listen('q/$deadletterqueue')});
report($second, $dead_letters, 2**31 - 1);
is(waiters(), 2**31 - 1, 'the sum stops at the largest integer');
report($second, $dead_letters, 10);
$direct->begin_waiting(q{SELECT count(*) FROM sb.receive('q', wait => '1 hour')});
is(waiters(), 14, 'the reports of several listeners add up, and with connections in a wait');
is($node->query(q{SELECT waiter_pids FROM sb.stats WHERE entity = 'q'}), '{' . $direct->pid . '}',
	'only those have a pid');

$first->query("SELECT sb.unlisten_channel('$channel')");
is(waiters(), 11, 'a report ends with its listen');
$second->kill_client;
$second->wait_for_backend_exit;
ok($node->eventually(q{waiters = 1 FROM sb.stats WHERE entity = 'q'}),
	'and with its connection');

$direct->kill_client;
$first->quit;
done_testing();
