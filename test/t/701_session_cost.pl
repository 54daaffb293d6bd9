# Working a session reads the same few index entries and buffers, whatever other
# sessions hold, and whatever has come and gone in this one.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting);
use Sbmsg::Scale qw(short_or_long);
use Test::More;

my $many = short_or_long(3000, 100000);
my $node = start_for_counting();

$node->query(<<'SQL');
-- Sends and works one message a cycle, in session "hot" or else in a new one.
-- Without a token, each cycle accepts and closes.
CREATE PROCEDURE work(queue text, cycles integer, hot boolean, held uuid DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    session uuid := held;
    token uuid;
BEGIN
    FOR cycle IN 1..cycles LOOP
        PERFORM sb.send(queue, 'm', session_id => CASE WHEN hot THEN 'hot' ELSE gen_random_uuid()::text END);
        COMMIT;
        IF held IS NULL THEN
            SELECT session_token INTO STRICT session FROM sb.accept_session(queue);
            COMMIT;
        END IF;
        SELECT lock_token INTO STRICT token FROM sb.receive(queue, session_token => session);
        COMMIT;
        IF hot THEN
            PERFORM sb.set_session_state(session, sha256(coalesce(sb.get_session_state(session), '')));
        END IF;
        PERFORM sb.complete(token);
        COMMIT;
        IF held IS NULL THEN
            PERFORM sb.close_session(session);
            COMMIT;
        END IF;
    END LOOP;
END
$$;

-- The first cycle is not counted: it may walk past the obstacles, once.
CREATE PROCEDURE measure(queue text, hot boolean, held uuid, INOUT entries numeric DEFAULT 0, INOUT buffers numeric DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
    cycles constant integer := 50;
    before reads;
BEGIN
    CALL work(queue, 1, hot, held);
    SELECT * INTO before FROM reads;
    CALL work(queue, cycles, hot, held);
    SELECT round((r.entries - before.entries) / cycles, 1), round((r.buffers - before.buffers) / cycles, 1)
    INTO entries, buffers FROM reads r;
END
$$;
SQL

# With this held, no dead row can be pruned or marked dead in an index.
my ($snapshot, $other, $third) = map { $node->session } 1 .. 3;
$snapshot->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

my %shapes = (
	new => { hot => 'no' },
	hot => { hot => 'yes' },
	held => { hot => 'yes', is_held => 1 });
my $queues = 0;

# The setup may name the queue, and the token of session "hot" if that is held.
sub measure
{
	my ($shape, $name, $setup, $ending) = @_;
	my $queue = $other->query("SELECT sb.create_queue('q" . ++$queues . "', requires_session => true, lock_duration => '1 h')");
	my $held = 'NULL';

	$held = $other->query("SELECT quote_literal(session_token) FROM sb.accept_session('$queue', 'hot')")
	  if $shapes{$shape}{is_held};
	ref $setup ? $setup->($queue) : $other->query($setup =~ s/QUEUE/$queue/gr =~ s/HELD/$held/gr);
	my @reads = split /\|/, $node->query("CALL measure('$queue', '$shapes{$shape}{hot}', $held)");
	$other->query($ending // '');
	note "$shape, $name: $reads[0] index entries and $reads[1] buffers a cycle";
	return @reads;
}

my %base = map { $_ => [ measure($_, 'alone', '') ] } sort keys %shapes;
ok($base{$_}[0] >= 2 && $base{$_}[0] <= 60, "a cycle on a $_ session reads a few index entries") for sort keys %shapes;

my $series = "generate_series(1, $many) n";
my $fill_one = "SELECT count(sb.send('QUEUE', n, session_id => 'big')) FROM $series;";
my $fill_many = "SELECT count(sb.send('QUEUE', n, session_id => n::text)) FROM $series;";
my $hold_many = "FROM $series, sb.accept_session('QUEUE', n::text)";
my $lease_many = "$hold_many, sb.receive('QUEUE', session_token => session_token)";
my $lease_hot = "SELECT count(sb.send('QUEUE', n, session_id => 'hot')) FROM $series;
	CREATE TEMPORARY TABLE leased AS SELECT lock_token FROM $series, sb.receive('QUEUE' || left('', n), session_token => HELD);";

# Open transactions cannot rely on each other's tickets.
sub interleave_senders
{
	my ($queue) = @_;

	$_->query('BEGIN') for $other, $third;
	for (1 .. 100)
	{
		$_->query("SELECT sb.send('$queue', 'm', session_id => 'big')") for $other, $third;
	}
	$_->query('COMMIT') for $other, $third;
	$other->query("BEGIN; SELECT sb.accept_session('$queue')");
	return;
}

# The margin allows for the indexes growing taller.
for my $case (
	[ new => 'a locked backlog', "$fill_one SELECT sb.accept_session('QUEUE')" ],
	[ new => 'a backlog sent under a lock', "SELECT sb.accept_session('QUEUE', 'big'); $fill_one" ],
	[ new => 'a backlog locked by an open transaction', "$fill_one BEGIN; SELECT sb.accept_session('QUEUE')", 'COMMIT' ],
	[ new => 'the same from two senders', \&interleave_senders, 'COMMIT' ],
	[ new => 'sessions come and gone', "CALL work('QUEUE', $many, false)" ],
	[ new => 'locked sessions', "$fill_many SELECT count(*) $hold_many" ],
	[ new => 'sessions locked by an open transaction', "$fill_many BEGIN; SELECT count(*) $hold_many", 'COMMIT' ],
	[ new => 'sessions being sent to', "BEGIN; $fill_many", 'ROLLBACK' ],
	[ new => 'states', "SELECT count(sb.set_session_state(session_token, 'x')), count(sb.close_session(session_token)) $hold_many" ],
	[ new => 'delayed sessions',
		"$fill_many SELECT count(sb.abandon(lock_token, delay => '1 h')), count(sb.close_session(session_token)) $lease_many" ],
	[ hot => 'accepts and closes', "CALL work('QUEUE', $many, true)" ],
	[ held => 'messages and states', "CALL work('QUEUE', $many, true, HELD)" ],
	[ held => 'a locked backlog', "$fill_one SELECT sb.accept_session('QUEUE')" ],
	[ held => 'unsettled messages', $lease_hot, 'DROP TABLE leased' ],
	[ held => 'deferred messages', "$lease_hot SELECT count(sb.defer(lock_token)) FROM leased", 'DROP TABLE leased' ],
	[ held => 'renewals', "DO \$\$ BEGIN FOR n IN 1..1000 LOOP PERFORM sb.renew_session(HELD); COMMIT; END LOOP; END \$\$" ])
{
	my ($shape, $name) = @$case;
	my ($entries, $buffers) = measure(@$case);

	cmp_ok($entries, '<=', 3 * $base{$shape}[0], "index entries for a $shape session after $name");
	cmp_ok($buffers, '<=', 3 * $base{$shape}[1], "buffers for a $shape session after $name");
}

# The first call counts here, since that would be the one to pass the dead rows.
$other->query(q{SELECT sb.create_queue('crowd', requires_session => true); CALL work('crowd', 1000, true)});
$other->query(q{SELECT count(sb.close_session(session_token)) FROM generate_series(1, 16000) n, sb.accept_session('crowd', n::text)});
cmp_ok($node->query(q{BEGIN; SELECT FROM sb.accept_session('crowd', 'hot'), sb.receive('crowd', session_token => session_token);
		SELECT entries FROM reads}) + 0,
	'<=', 3 * $base{hot}[0], 'a session with a history keeps its place while a crowd comes and goes');

$_->quit for $snapshot, $other, $third;
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
done_testing();
