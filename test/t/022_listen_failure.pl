# Whatever a listener is owed, it hears even if the worker fails or exits at its commit.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Listener;
use Sbmsg::Node;
use Sbmsg::Poll qw(poll_until);
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'synchronous_commit = local', 'synchronous_standby_names = absent');
my $listener = Sbmsg::Listener->new($node);
my $other = $node->session;
my $blocker = $node->session;
my $blocked = 'FROM pg_stat_activity WHERE pid = ' . $blocker->pid;

$blocker->query('SET synchronous_commit = on; SET client_min_messages = error');

# Each has whether the queue has sessions, and what happens to it.
my %events = (
	arrival => [ 0, q{sb.send('QUEUE')} ],
	drop => [ 0, q{sb.drop_entity('QUEUE')} ],
	disabling => [ 1, q{sb.alter_entity('QUEUE', status => 'disabled')} ],
	session_arrival => [ 1, q{sb.send('QUEUE', session_id => 'a')} ],
	close => [ 1, q{sb.close_session(TOKEN)} ]);

# Each of these returns once the worker has lost a notification.
sub await_failures
{
	my $failures = sub { scalar(() = $node->background_trouble =~ /lock timeout/g) };

	poll_until(sub { $failures->() >= keys %events }) or die 'timed out waiting for the worker to fail';
	return;
}

sub terminate_in_commit
{
	$other->query(
		q{DO $$ BEGIN
			LOOP
				PERFORM pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'object' AND NOT granted;
				EXIT WHEN FOUND;
				PERFORM pg_sleep(0.01);
			END LOOP;
		END $$});
	return;
}

sub try_events
{
	my ($mishap, $provoke, @names) = @_;
	my (%channels, @triggers);

	for my $name (@names)
	{
		my ($has_sessions, $trigger) = @{ $events{$name} };
		my $q = "${name}_$mishap";

		$other->query("SELECT sb.create_queue('$q', requires_session => ${has_sessions}::boolean, lock_duration => '1h')");
		my $token = $has_sessions ? $other->query("SELECT quote_literal(session_token) FROM sb.accept_session('$q', 'a')") : 'NULL';
		$channels{$name} = $listener->query("SELECT sb.listen('$q', $token)");
		push @triggers, $trigger =~ s/QUEUE/$q/r =~ s/TOKEN/$token/r;
	}
	$listener->forget;

	# A commit that notifies keeps all others from it, and this one waits for a standby.
	$blocker->begin_query('BEGIN; CREATE TABLE written (); DROP TABLE written; NOTIFY other; COMMIT');
	$node->wait_until("wait_event = 'SyncRep' $blocked");
	$other->query('SELECT ' . join ', ', @triggers);
	$provoke->();
	$blocker->cancel;
	$blocker->result;

	ok($listener->hears($channels{$_}), "$_ is announced after the worker's $mishap") for @names;
	$listener->query("SELECT sb.unlisten_channel('$_')") for values %channels;
	return;
}

try_events('failure', \&await_failures, sort keys %events);

# One at a time, since an exit ends the round.
try_events('exit', \&terminate_in_commit, $_) for qw(drop close);

$_->quit for $listener, $other, $blocker;
done_testing();
