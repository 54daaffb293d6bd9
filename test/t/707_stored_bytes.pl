# What a message takes on disk and in the WAL, and that a first lease writes no index entry.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting);
use Sbmsg::Clock;
use Test::More;

my $node = start_for_counting('wal_log_hints = off', 'full_page_writes = off');
my $clock = Sbmsg::Clock->new($node, 'postgres');
my $app = $clock->session;

# Random bytes do not compress.  A server may extend a table by many pages at once, so we count
# the pages that have rows.
$app->query(<<~'SQL');
	CREATE FUNCTION noise(bytes int) RETURNS bytea
	RETURN (SELECT substr(string_agg(sha512(int4send(n)), ''), 1, bytes) FROM generate_series(0, bytes / 64) n);
	CREATE FUNCTION send_many(entity text, count int, bytes int) RETURNS bigint
	RETURN (SELECT count(*) FROM sb.send_batch(entity, array_fill(noise(bytes), ARRAY[count])));
	CREATE VIEW disk AS
	SELECT 8192 * ((SELECT count(DISTINCT (ctid::text::point)[0]) FROM sb.stored_message)
	               + (SELECT count(DISTINCT (ctid::text::point)[0]) FROM sb.shared_body))
	       + pg_indexes_size('sb.stored_message') + pg_indexes_size('sb.shared_body');
	SELECT sb.create_queue('q'), sb.create_queue('patient', retry_delay => '1 s'), sb.create_topic('t');
	CREATE TABLE subscriptions AS SELECT sb.create_subscription('t', 's' || n) AS path FROM generate_series(1, 10) n;
	SQL

for my $case ([ 100, 450 ], [ 1000, 1500 ], [ 1800, 2500 ])
{
	my ($size, $limit) = @$case;

	$app->query("TRUNCATE sb.stored_message, sb.shared_body; SELECT send_many('q', 1000, $size)");
	my $before = $app->query('TABLE disk');
	$app->query("SELECT send_many('q', 1000, $size) FROM generate_series(1, 5)");
	my $each = ($app->query('TABLE disk') - $before) / 5000;
	ok($each > $size && $each <= $limit, "a queued body of $size B takes $each B, indexes included");
}

# Returns how many of the first leases on full pages were not HOT updates.  Every eighth size gives
# another length of row.
sub cold_leases
{
	my ($destination, $source, $consumer) = @_;
	my $cold = q{pg_stat_get_xact_tuples_updated(t) - pg_stat_get_xact_tuples_hot_updated(t)
	             FROM CAST('sb.stored_message' AS regclass) t};
	my @failures;

	$app->query("SET application_name = '$consumer'");
	for my $size (0, (map { 4 + 8 * $_ } 0 .. 18), 199, 399, 900)
	{
		$app->query("BEGIN; TRUNCATE sb.stored_message, sb.shared_body; SELECT send_many('$destination', 80, $size)");
		my $before = $app->query("SELECT $cold");
		my $leased = $app->query("SELECT count(*) FROM $source s, sb.receive(s, 80)");
		my $count = $app->query("SELECT $cold") - $before;
		$app->query('COMMIT');
		push @failures, "$count of $leased at $size B" if $count > 0 || $leased < 80;
	}
	return join ', ', @failures;
}

$app->query(q{SELECT sb.create_topic('pair'), sb.create_subscription('pair', 'a'), sb.create_subscription('pair', 'b')});
is(cold_leases('q', q{btrim('q')}, 'fifteen letters'), '', 'first leases in a queue are HOT');
is(cold_leases('patient', q{btrim('patient')}, 'pgbench'), '', 'also with a retry delay');
is(cold_leases('pair', q{unnest('{pair/subscriptions/a, pair/subscriptions/b}'::text[])}, 'fifteen letters'),
	'', 'and in subscriptions');

# The whole cycle, with the worker's freeing.
my $cycles = 10;
$app->query(q{TRUNCATE sb.stored_message, sb.shared_body; SET application_name = 'pgbench'});
my $start = $app->query('SELECT pg_current_wal_insert_lsn()');
$app->query(<<~'SQL' x $cycles);
	SELECT send_many('t', 100, 900);
	SELECT array_agg(lock_token) AS tokens FROM subscriptions, sb.receive(path, 100) \gset
	SELECT sb.complete_batch(:'tokens');
	SQL
$clock->advance(1) for 1 .. 4;
my $wal = $app->query("SELECT pg_current_wal_insert_lsn() - '$start'") / ($cycles * 1000);
is($app->query('SELECT (SELECT count(*) FROM sb.stored_message), count(*) FROM sb.shared_body'), '0|0', 'a fan-out ends with nothing');
cmp_ok($wal, '<=', 500, "and takes $wal B of WAL for each of 10 copies of 900 B");

$clock->quit;
done_testing();
