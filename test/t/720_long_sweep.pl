# A sweep that has many rows to pass shares its progress as it goes, and a cancel
# does not undo that.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting buffers stays_flat);
use Sbmsg::Node;
use Test::More;

my $size = 1000;
my @sizes = ($size / 10, $size, 10 * $size);
my $node = start_for_counting();

my $series = 'FROM generate_series(1, SIZE) n';
my $received = "FROM sb.receive('QUEUE', SIZE)";
my $purge = "SELECT sb.purge('QUEUE')";

# Each case has rows that are of no use, and then two that a receive will write.
my %cases = (
	deferred => {
		is_restarted => 1,
		obstacles => "SELECT count(sb.send('QUEUE', n)) $series; SELECT count(sb.defer(lock_token)) $received"
	},
	retrying => {
		is_restarted => 1,
		obstacles => "SELECT count(sb.send('QUEUE', n)) $series; SELECT count(sb.abandon(lock_token, delay => '1 h')) $received"
	},
	purged => { obstacles => "SELECT count(sb.send('QUEUE', n)) $series; $purge" },
	rolled_back => { obstacles => "BEGIN; SELECT count(sb.send('QUEUE', n)) $series; ROLLBACK" },
	purged_scheduled => {
		obstacles => "SELECT count(sb.send('QUEUE', n, delay => '1 ms')) $series; $purge",
		options => ", delay => '1 ms'"
	},
	purged_expiring => {
		settings => ', dead_letter_on_expiry => true',
		obstacles => "SELECT count(sb.send('QUEUE', n, ttl => '1 ms')) $series; $purge; SELECT sb.receive('QUEUE')",
		options => ", ttl => '1 ms'",
		source => q{'QUEUE/$deadletterqueue'}
	},
	purged_session => {
		settings => ', requires_session => true',
		obstacles => "INSERT INTO held SELECT 'QUEUE', session_token FROM sb.accept_session('QUEUE', 's');
			SELECT count(sb.send('QUEUE', n, session_id => 's')) $series; $purge",
		options => ", session_id => 's'",
		source => q{'QUEUE', session_token => (SELECT token FROM held WHERE queue = 'QUEUE')},
		is_strict => 1
	});

sub for_queue
{
	my ($sql, $name, $rows) = @_;
	return $sql =~ s/QUEUE/$name$rows/gr =~ s/SIZE/$rows/gr;
}

sub fill
{
	my ($session, $name) = @_;
	my %case = (settings => '', options => '', %{ $cases{$name} });

	$session->query(
		for_queue(
			"SELECT sb.create_queue('QUEUE', lock_duration => '1 h' $case{settings}); $case{obstacles};
			 SELECT sb.send('QUEUE', 'wanted' $case{options}) FROM generate_series(1, 2)", $name, $_))
	  for @sizes;
	return;
}

my $session = $node->session;
$session->query('CREATE TABLE held (queue text, token uuid)');
fill($session, $_) for grep { $cases{$_}{is_restarted} } sort keys %cases;
$session->quit;
$node->restart;

# With this held, no dead row can be pruned or marked dead in an index.
my $snapshot = $node->session;
$snapshot->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$session = $node->session;
fill($session, $_) for grep { !$cases{$_}{is_restarted} } sort keys %cases;

# From now on, any other connection that writes a message stops in the middle of its sweep.
$session->query(<<'SQL');
CREATE FUNCTION pause(revision integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1);
    RETURN revision;
END
$$;
CREATE INDEX ON sb.stored_message (public.pause(revision)) WHERE mailbox >= 0;
SELECT pg_advisory_lock(1);
SQL

my $stopped = $node->session;
for my $name (sort keys %cases)
{
	my %after_cancel;

	stays_flat(
		"$name: a receive beside a sweep that has not ended",
		$size,
		sub {
			my ($rows) = @_;
			my $receive = for_queue('SELECT body FROM sb.receive(' . ($cases{$name}{source} // q{'QUEUE'}) . ')', $name, $rows);

			$stopped->begin_blocked($receive);
			my $beside = buffers($session, "BEGIN; $receive; ROLLBACK");
			$session->query('SELECT pg_cancel_backend(' . $stopped->pid . ')');
			like($stopped->error, qr/57014/, "$name: the sweep past $rows rows is cancelled");
			$after_cancel{$rows} = buffers($session, "$receive \\gset");
			is($session->query('\echo :body') =~ tr/"//dr, 'wanted', "$name: the next receive gets its message");
			$session->query('\unset body');
			return $beside;
		});
	stays_flat("$name: a receive after a cancelled sweep", $size, sub { $after_cancel{ $_[0] } });
}
$stopped->quit;

# While a sweeper is stuck, others get past any number of rows, though they cannot record that.
stays_flat(
	'a receive once the role of a sweeper that has exited is taken over',
	$size,
	sub {
		my ($rows) = @_;
		my $exiting = $node->session;
		my $receive = "SELECT body FROM sb.receive('exit$rows')";

		$session->query("SELECT sb.create_queue('exit$rows'), sb.send('exit$rows', 'first')");
		$exiting->begin_blocked($receive);
		$session->query(for_queue("$cases{rolled_back}{obstacles}; SELECT sb.send('QUEUE', 'second')", 'exit', $rows));
		$session->query(for_queue("SELECT count(sb.send('QUEUE', n)) $series", 'exit', $rows));
		is($session->query($receive), 'second', "a receive passes a stuck sweeper and $rows rows");
		is($session->query(for_queue("SELECT count(sb.defer(lock_token)) $received", 'exit', $rows)), $rows, 'and so does a large one');

		$session->query('SELECT pg_terminate_backend(' . $exiting->pid . ')');
		$exiting->wait_for_backend_exit;
		$exiting->kill_client;
		is($session->query($receive), 'first', "the exited sweeper's message is received");
		$session->query($receive);
		return buffers($session, "SELECT sb.send('exit$rows', 'third'); $receive");
	});

is($session->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
$_->quit for $snapshot, $session;
done_testing();
