# What a read of sb.stats costs, in buffers, with many entities and with a large one.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting);
use Sbmsg::Scale qw(short_or_long);
use Test::More;

my ($entities, $messages) = @{ short_or_long([ 2_000, 40_000 ], [ 10_000, 5_000_000 ]) };
my $node = start_for_counting('max_wal_size = 1GB');

# The counters are of one backend, and exact.  The statement is run by a new
# connection, as a scraper's may be.
sub buffers
{
	my ($where) = @_;
	my $buffers = $node->query(
		"BEGIN;
		 SELECT count(s) AS rows FROM sb.stats s WHERE $where \\gset
		 SELECT buffers FROM reads");

	note "$buffers buffers where $where";
	return $buffers;
}

$node->query(q{SELECT sb.create_queue('large', lock_duration => '1 h')});
$node->query("SELECT count(sb.send('large', 'm')) FROM generate_series(1, $messages)");
cmp_ok(buffers('true'), '<', 30, "$messages messages are not read");
$node->query(q{SELECT FROM sb.receive('large', 10000, mode => 'receive_and_delete')});
buffers('true');
$node->query(q{SELECT FROM sb.receive('large', 10); SELECT sb.send('large', 'm')});
cmp_ok(buffers('true'), '<', 30, 'nor are the dead rows ahead of the oldest, more than once');
is($node->query('SELECT active, locked FROM sb.stats'), ($messages - 10_009) . '|10', 'yet the figures are right');
$node->query(q{SELECT FROM sb.receive('large', lock_duration => '10 ms'); SELECT pg_sleep(0.02)});
is($node->query('SELECT locked, is_exact FROM sb.stats'), '11|f', 'but for a lapsed lock, and they say so');

$node->restart;
cmp_ok(buffers('true'), '>', $messages / 200, 'the first read after a restart counts them');
cmp_ok(buffers('true'), '<', 30, 'and the second does not');

$node->query("SELECT count(sb.send(sb.create_queue('q' || n), 'm')) FROM generate_series(1, $entities) n");
cmp_ok(buffers('true'), '<', 8 * $entities, "$entities entities that have changed cost a few buffers each");
cmp_ok(buffers('true'), '<', 4 * $entities, 'and fewer if they have not');
cmp_ok(buffers(q{entity = 'q1'}), '<', $entities / 20, 'asking for one does not count the others');

my $scraper = $node->session;
my $fetched = 'SELECT buffers FROM reads';
$scraper->query('BEGIN; SELECT count(s) FROM sb.stats s');
my $before = $scraper->query($fetched);
is($scraper->query(q{SELECT sum(active) FROM sb.stats WHERE entity <> 'large'}), $entities, 'a connection that stays');
cmp_ok($scraper->query($fetched) - $before, '<', $entities / 20, 'reads only the list of entities');
is($scraper->query('SELECT pg_current_xact_id_if_assigned() IS NULL'), 't', 'and writes nothing');
$scraper->quit;

# The snapshot keeps every dead row, and the scheduled message makes it worth looking for the oldest.
my $snapshot = $node->session;
my $schedule = q{SELECT sb.send('drained', 'm', delay => '1 h')};
$snapshot->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->query(q{SELECT sb.create_queue('drained'); SELECT count(sb.send('drained', 'm')) FROM generate_series(1, 30000)});
$node->query(q{SELECT FROM sb.receive('drained', 10000, mode => 'receive_and_delete')}) for 1 .. 3;
for (1 .. 2)
{
	$node->query($schedule);
	buffers(q{entity = 'drained'});
}
$node->query($schedule);
cmp_ok(buffers(q{entity = 'drained'}), '<', buffers(q{entity = 'q1'}) + 30, 'a drained queue is not walked under a held snapshot');
is($node->query(q{SELECT active, scheduled, oldest_age FROM sb.stats WHERE entity = 'drained'}), '0|3|', 'and its figures are right');
$snapshot->quit;

# A standby keeps a count for a moment only, so the clock is set by hand.
$node->add_clock;
my $standby = $node->start_standby('standby');

sub standby_count
{
	my ($entity, $hours_ahead) = @_;
	return $standby->query(
		"SELECT set_clock(now() + interval '$hours_ahead h') \\gset
		 SELECT active + locked, is_exact FROM sb.stats WHERE entity = '$entity'");
}

my $left = $messages - 9_999;
is(standby_count('large', 1) . ' ' . standby_count('q1', 1), "$left|t 1|t", 'a standby counts at its first read');
$node->query(q{SELECT sb.send('large', 'm'), sb.send('q1', 'm')});
$node->wait_for_catchup($standby);
is(standby_count('large', 0), "$left|f", "it keeps a large entity's count, and says so");
is(standby_count('q1', 0), '2|t', "but not a small one's");
is(standby_count('large', 2), ($left + 1) . '|t', 'and counts again later');

done_testing();
