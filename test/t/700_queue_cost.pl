# A send, receive and complete reads the same few index entries and buffers,
# whatever lies ahead of it in the queue.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting);
use Test::More;

my $obstacles = 10000;
my $node = start_for_counting();

$node->query(<<'SQL');
-- The first cycle is not counted: it may walk past the obstacles, once.
CREATE PROCEDURE measure(queue text, lapsing boolean, INOUT entries numeric DEFAULT 0, INOUT buffers numeric DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
    cycles constant integer := 50;
    before reads;
    token uuid;
BEGIN
    FOR cycle IN 0..cycles LOOP
        IF cycle = 1 THEN
            SELECT * INTO before FROM reads;
        END IF;
        PERFORM sb.send(queue, 'm');
        COMMIT;
        IF lapsing THEN
            PERFORM sb.receive(queue, lock_duration => '10 ms');
            COMMIT;
            PERFORM pg_sleep(0.01);
        END IF;
        SELECT lock_token INTO STRICT token FROM sb.receive(queue);
        COMMIT;
        PERFORM sb.complete(token);
        COMMIT;
    END LOOP;
    SELECT round((r.entries - before.entries) / cycles, 1), round((r.buffers - before.buffers) / cycles, 1)
    INTO entries, buffers FROM reads r;
END
$$;

SELECT sb.create_queue('empty');
SQL

sub measure
{
	my ($queue, $lapsing) = @_;
	my @reads = split /\|/, $node->query("CALL measure('$queue', '$lapsing')");

	note "$queue: $reads[0] index entries and $reads[1] buffers a cycle";
	return @reads;
}

my ($base_entries, $base_buffers) = measure('empty', 'no');
my ($lapsing_entries, $lapsing_buffers) = measure('empty', 'yes');
ok($base_entries >= 1 && $base_entries <= 10, 'a cycle on an empty queue reads a few index entries');

# With this held, no dead row can be pruned or marked dead in an index.
my $snapshot = $node->session;
$snapshot->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

my $other = $node->session;
my $fill = "SELECT count(sb.send('QUEUE', n)) FROM generate_series(1, $obstacles) n;";
my $receive = "FROM sb.receive('QUEUE', $obstacles)";

# The margin allows for the indexes growing taller.
for my $case (
	[ backlog => $fill ],
	[ completed => "$fill SELECT count(sb.complete(lock_token)) $receive" ],
	[ locked => "$fill SELECT count(*) $receive" ],
	[ locked_unevenly => "$fill SELECT count(*) FROM generate_series(1, $obstacles) n,
		sb.receive('QUEUE', lock_duration => (60 + n * 7919 % 1000) * interval '1 min')" ],
	[ renewed => "$fill SELECT count(sb.renew_lock(lock_token)) $receive" ],
	[ deferred => "$fill SELECT count(sb.defer(lock_token)) $receive" ],
	[ delayed => "$fill SELECT count(sb.abandon(lock_token, delay => '1 h')) $receive" ],
	[ dead_lettered => "$fill SELECT count(sb.dead_letter(lock_token)) $receive" ],
	[ scheduled => "SELECT count(sb.send('QUEUE', n, delay => '1 h')) FROM generate_series(1, $obstacles) n" ],
	[ rolled_back => "BEGIN; $fill ROLLBACK" ],
	[ being_sent => "BEGIN; $fill", 'COMMIT' ],
	[ being_received => "$fill BEGIN; SELECT count(*) $receive", 'COMMIT' ])
{
	my ($queue, $setup, $ending) = @$case;

	$other->query("SELECT sb.create_queue('$queue', lock_duration => '1 h');" . $setup =~ s/QUEUE/$queue/gr);
	my ($entries, $buffers) = measure($queue, 'no');
	cmp_ok($entries, '<=', 3 * $base_entries, "index entries behind $obstacles messages: $queue");
	cmp_ok($buffers, '<=', 3 * $base_buffers, "buffers behind $obstacles messages: $queue");
	$other->query($ending // '');
}

for my $queue (qw(locked locked_unevenly renewed))
{
	my ($entries, $buffers) = measure($queue, 'yes');
	cmp_ok($entries, '<=', 3 * $lapsing_entries, "index entries for a lapse among running locks: $queue");
	cmp_ok($buffers, '<=', 3 * $lapsing_buffers, "buffers for a lapse among running locks: $queue");
}

$_->quit for $snapshot, $other;

# Nothing is vacuumed, so only the backend itself can free these pages.
my ($rounds, $batch, $body_bytes) = (2000, 10, 900);
$node->create_database('steady');
$node->query(<<"SQL", 'steady');
SELECT sb.create_queue('q');
DO \$\$
DECLARE
    tokens uuid[];
BEGIN
    FOR round IN 1..$rounds LOOP
        PERFORM sb.send_batch('q', array_fill(repeat('x', $body_bytes), '{$batch}'));
        COMMIT;
        tokens := ARRAY(SELECT lock_token FROM sb.receive('q', $batch));
        COMMIT;
        PERFORM sb.complete_batch(tokens);
        COMMIT;
    END LOOP;
END
\$\$;
SQL
is($node->query('SELECT completed_total, size_bytes FROM sb.stats', 'steady'), $rounds * $batch . '|0', 'steady traffic gets through');
my $table_bytes = $node->query(q{SELECT pg_relation_size('sb.stored_message') + pg_relation_size('sb.shared_body')}, 'steady');
cmp_ok($table_bytes, '<', $rounds * $batch * $body_bytes / 3, "and reuses the table's pages: $table_bytes bytes");

done_testing();
