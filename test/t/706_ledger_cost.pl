# The ledger takes little shared memory, and gives it back, without losing count of a delivery.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting buffers stays_flat);
use Test::More;

my $node = start_for_counting();
my $clock = Sbmsg::Clock->new($node);
my $session = $clock->session;

sub used
{
	return $session->query('SELECT used_bytes FROM sb._shared_memory()');
}

# One delivery is made first, so that the queue has most of the arrays that it will keep.
sub fill
{
	my ($queue, $size, $settings) = @_;

	$session->query(
		qq{SELECT sb.create_queue('$queue', @{[ $settings // 'max_delivery_count => 10' ]}), sb.send('$queue', 'first');
		   SELECT sb.complete(lock_token) FROM sb.receive('$queue');
		   SELECT count(sb.send('$queue', n)) FROM generate_series(1, $size) n});
	return;
}

sub receive_all
{
	my ($queue, $size) = @_;
	my $batches = $size / 500;

	return $session->query(
		qq{SELECT count(*) FROM generate_series(1, $batches) n, sb.receive('$queue', 500 + 0 * n, mode => 'receive_and_delete')});
}

sub counts
{
	my ($queue) = @_;
	return $session->query(qq{SELECT delivery_count, count(*) FROM sb.messages WHERE entity = '$queue' GROUP BY 1 ORDER BY 1});
}

sub let_worker_finish
{
	my ($queue, $left) = @_;

	for (1 .. 200)
	{
		$clock->advance(0.02);
		last
		  if $node->query(
			qq{SELECT count(*) <= $left FROM sb.stored_message m JOIN sb.stored_entity e ON m.mailbox = e.id * 8
			   WHERE e.path = '$queue' AND m.rolled_back IS NULL}) eq 't';
	}
	$clock->advance(0.02);
	return;
}

# Prepared transactions of one message each, with no worker and no pause.
stays_flat(
	'what committed two-phase consumers leave',
	50,
	sub {
		my ($size) = @_;
		my $queue = "prepared$size";

		fill($queue, $size);
		my $before = used();
		$session->query(
			qq{BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('$queue'); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';\n} x $size);
		return used() - $before;
	});

# Returns the bytes in use while the transaction is undecided, and after its commit.
sub prepare_and_commit
{
	my ($size) = @_;

	$session->query('BEGIN');
	receive_all('batch', $size);
	$session->query(q{PREPARE TRANSACTION 'p'});
	$clock->advance(0.1);
	my $undecided = used();
	$session->query(q{COMMIT PREPARED 'p'});
	$clock->advance(0.1);
	return ($undecided, used());
}

fill('batch', 5500);
my (undef, $after_few) = prepare_and_commit(500);
my ($undecided, $after_many) = prepare_and_commit(5000);
cmp_ok($undecided, '>', $after_few + 5000, 'a prepared transaction keeps its entries while it is undecided');
is($after_many, $after_few, 'and the worker frees them all once it has committed');

fill('undone', 500);
$session->query('BEGIN');
receive_all('undone', 500);
$session->query(q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'});
$clock->advance(0.1);
is(counts('undone'), '1|500', 'ROLLBACK PREPARED counts the deliveries');

# Returns the buffers of the worker's first task after a rollback, and the bytes left after its last.
sub roll_back
{
	my ($size) = @_;
	my $queue = "rolled_back$size";

	fill($queue, $size, q{retry_delay => '1 h'});
	my $empty = used();
	$session->query('BEGIN');
	receive_all($queue, $size);
	cmp_ok((used() - $empty) / $size, '<', 8, "each of $size open deliveries takes a few bytes");
	$session->query('ROLLBACK');
	$clock->set_forward(0.02);
	my $buffers = buffers($session, 'CALL worker_round()');
	let_worker_finish($queue, 1000);
	is(counts($queue), "1|$size", 'each counts once after the worker has moved those past 1,000 to their rows');
	is($session->query(qq{SELECT count(*) FROM sb.receive('$queue')}), 0, 'and is still waiting for its retry');
	return ($buffers, used() - $empty);
}

my ($few_buffers, $few_bytes) = roll_back(1500);
my ($many_buffers, $many_bytes) = roll_back(15000);
cmp_ok($many_buffers, '<', 2 * $few_buffers, "one task's work stays flat: $few_buffers and $many_buffers buffers");
cmp_ok($many_bytes, '<', 2 * $few_bytes, "what a rollback leaves stays flat: $few_bytes and $many_bytes bytes");

fill('alone', 1500);
$session->query('BEGIN');
receive_all('alone', 1500);
$session->query('ROLLBACK');
let_worker_finish('alone', 1000);
is( $session->query(
		q{BEGIN;
		  SELECT count(*), bool_and(m.body::int = n AND m.delivery_count = 2)
		  FROM generate_series(1, 1500) n, sb.receive('alone', 100 + 0 * n) m;
		  ROLLBACK}),
	'1500|t',
	'messages come back alone and in order, from the ledger and from their rows');
let_worker_finish('alone', 1000);
is(counts('alone'), '2|1500', 'a second rollback counts too');

fill('own', 0, 'max_delivery_count => 1');
$session->query(q{BEGIN; SELECT sb.send('own', 'm'); SAVEPOINT s; SELECT sb.receive('own'); ROLLBACK TO s});
$clock->advance(0.1);
is($session->query(q{SELECT count(*) FROM sb.receive('own'); COMMIT}),
	0, 'the worker keeps the entry of a message that is not committed yet');

# Deferred messages can be received in any order, which splits and joins the ledger's groups.
fill('shuffled', 200, 'max_delivery_count => 1000');
is( $session->query(<<'SQL'), 0, 'deliveries in any order, kept or rolled back, are each counted once');
CREATE FUNCTION shuffle() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    numbers bigint[] := ARRAY(SELECT sb.defer(lock_token) FROM sb.receive('shuffled', 200));
    delivered bigint[] := numbers;
    chosen bigint[];
    wrong bigint := 0;
BEGIN
    PERFORM setseed(0.5);
    FOR round IN 1 .. 60 LOOP
        chosen := ARRAY(SELECT n FROM unnest(numbers) n ORDER BY random() LIMIT 1 + round % 7 * 10);
        BEGIN
            PERFORM sb.defer(m.lock_token) FROM unnest(chosen) n, sb.receive_deferred('shuffled', ARRAY[n]) m;
            IF round % 3 = 0 THEN
                RAISE serialization_failure;
            END IF;
            delivered := delivered || chosen;
            IF round % 3 = 1 THEN
                RAISE division_by_zero;
            END IF;
        EXCEPTION WHEN serialization_failure OR division_by_zero THEN
        END;
        wrong := wrong + count(*) FROM (SELECT sequence_number, delivery_count FROM sb.peek('shuffled', 200)) m
                 FULL JOIN (SELECT n, count(*) FROM unnest(delivered) n GROUP BY n) d ON d.n = m.sequence_number
                 WHERE d.count IS DISTINCT FROM m.delivery_count;
    END LOOP;
    RETURN wrong;
END $$;
SELECT shuffle()
SQL

$clock->quit;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
