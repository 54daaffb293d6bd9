# Whatever a listener is owed, it hears even if the worker's first try fails at commit.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Listener;
use Sbmsg::Node;
use Test::More;
use Time::HiRes qw(usleep);

my $node = Sbmsg::Node->start_new('main', 'synchronous_commit = local', 'synchronous_standby_names = absent');
my $listener = Sbmsg::Listener->new($node);
my $other = $node->session;

# Each has whether the queue has sessions, and what happens to it.
my %events = (
	arrival => [ 0, q{sb.send('QUEUE')} ],
	drop => [ 0, q{sb.drop_entity('QUEUE')} ],
	disabling => [ 1, q{sb.alter_entity('QUEUE', status => 'disabled')} ],
	session_arrival => [ 1, q{sb.send('QUEUE', session_id => 'a')} ],
	close => [ 1, q{sb.close_session(TOKEN)} ]);
my (%channels, @triggers);
for my $q (sort keys %events)
{
	my ($has_sessions, $trigger) = @{ $events{$q} };

	$other->query("SELECT sb.create_queue('$q', requires_session => ${has_sessions}::boolean, lock_duration => '1h')");
	my $token = $has_sessions ? $other->query("SELECT quote_literal(session_token) FROM sb.accept_session('$q', 'a')") : 'NULL';
	$channels{$q} = $listener->query("SELECT sb.listen('$q', $token)");
	push @triggers, $trigger =~ s/QUEUE/$q/r =~ s/TOKEN/$token/r;
}
$listener->forget;

# A commit that notifies keeps all others from it, and this one waits for a standby.
my $blocker = $node->session;
my $blocked = 'FROM pg_stat_activity WHERE pid = ' . $blocker->pid;
$blocker->query('SET synchronous_commit = on; SET client_min_messages = error');
$blocker->begin_query('BEGIN; CREATE TABLE written (); NOTIFY other; COMMIT');
$node->wait_until("wait_event = 'SyncRep' $blocked");

$other->query('SELECT ' . join ', ', @triggers);
my $failures = sub { scalar(() = $node->background_trouble =~ /lock timeout/g) };
for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
{
	last if $failures->() >= keys %events;
	usleep(100_000);
}
cmp_ok($failures->(), '>=', scalar keys %events, 'the worker fails to notify');

$node->query("SELECT pg_cancel_backend(pid) $blocked");
$blocker->result;
ok($listener->hears($channels{$_}), "it tries again: $_") for sort keys %events;

$_->quit for $listener, $other, $blocker;
done_testing();
