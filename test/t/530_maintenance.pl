# Rewriting the tables and their indexes, under traffic.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'allow_in_place_tablespaces = on');
$node->query(q{CREATE EXTENSION amcheck; CREATE TABLESPACE other LOCATION ''; SELECT sb.create_queue('q')});

my $tables = $node->query(q{SELECT string_agg('sb.' || tablename, ', ') FROM pg_tables WHERE schemaname = 'sb'});
my $check_indexes = q{SELECT bt_index_check(indexrelid, heapallindexed => true)
	FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE relnamespace = 'sb'::regnamespace AND indisvalid};
my $round_trip = q{SELECT sb.send('q', 'm') \gset
	SELECT body FROM sb.receive('q', 10, mode => 'receive_and_delete')};
my $veteran = $node->session;
my $traffic = Sbmsg::Traffic->new($node)->start;

$veteran->query($round_trip);
for my $case (
	[ 'VACUUM FULL', "VACUUM FULL $tables" ],
	[ 'VACUUM FREEZE', "VACUUM FREEZE $tables" ],
	[ 'CLUSTER', 'CLUSTER sb.stored_message USING stored_message_pkey' ],
	[ 'SET TABLESPACE', map { "ALTER TABLE sb.stored_message SET TABLESPACE $_" } qw(other pg_default) ],
	[ 'REINDEX', 'REINDEX SCHEMA sb' ],
	[ 'REINDEX CONCURRENTLY', 'REINDEX SCHEMA CONCURRENTLY sb' ])
{
	my ($name, @commands) = @$case;

	create_states($node, 'postgres');
	$veteran->begin_waiting(q{CALL sb.wait('{q}', '1 h')});
	for (1 .. short_or_long(1, 5))
	{
		$node->query(join ';', @commands);
		$traffic->advance;
	}
	$node->query(q{SELECT sb.send('q', 'first')});
	is($veteran->result, '{q}', "a waiter does not hold up $name");
	is($veteran->query($round_trip), "first\nm", 'and its connection works afterwards');
	is($node->error_of($check_indexes), '', 'the indexes have every row');
	check_states($node, 'postgres', "every state survives $name");
}

# One at a time, since a single index that is not plain changes how all are written.
$node->query(q{SELECT sb.create_queue('indexed', lock_duration => '1 h')});
my $leave_rows = q{SELECT sb.send('indexed', 'a', subject => 's'), sb.send('indexed', 'b', subject => 's'), sb.send('indexed', 'c');
	SELECT FROM sb.receive('indexed')};
for my $definition ('(subject, enqueued_at)', '(enqueued_at) WHERE subject IS NOT NULL', q{(enqueued_at) WHERE subject = 's'},
	'(upper(subject))')
{
	for my $create ('CREATE INDEX', 'CREATE INDEX CONCURRENTLY')
	{
		$veteran->query($leave_rows);
		$node->query("$create own ON sb.stored_message $definition");
		$veteran->query($leave_rows);
		is($node->error_of(q{SELECT bt_index_check('sb.own', heapallindexed => true)}), '', "an open connection keeps up: $create $definition");
		$node->query('DROP INDEX sb.own');
	}
}

# From PostgreSQL 16 on, a HOT update must still reach a BRIN index.
$node->query('CREATE INDEX own ON sb.stored_message USING brin (lock_microseconds)');
$veteran->query(q{SELECT FROM sb.receive('indexed', lock_duration => '23 h')});
is($node->query('SET enable_seqscan = off; SELECT count(*) FROM sb.stored_message WHERE lock_microseconds = 82800000000'),
	1, 'a first lease is found through a BRIN index');
$node->query('DROP INDEX sb.own');

for my $table (qw(stored_message stored_entity))
{
	is( $node->query(
			"BEGIN; ALTER TABLE sb.$table ADD extra text;
			 SELECT FROM sb.send(sb.create_queue('wider'), 'm'); SELECT body FROM sb.receive('wider'); ROLLBACK"),
		'm',
		"a column added to $table does no harm");
}
$node->query(q{SELECT sb.drop_entity('indexed')});

# An old snapshot stops REINDEX after it has filled the new indexes.
my $blocker = $node->session;
my $reindex = $node->session;

sub stall_reindex
{
	$blocker->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$reindex->begin_query('REINDEX TABLE CONCURRENTLY sb.stored_message');
	$node->wait_until(q{phase = 'waiting for old snapshots' FROM pg_stat_progress_create_index});
	$veteran->query(q{SELECT sb.send('q', 'meanwhile')});
	create_states($node, 'postgres');
	$traffic->advance;
	return;
}

stall_reindex();
$blocker->query('COMMIT');
$reindex->result;
is($node->take_all('q'), 'meanwhile', 'a send during REINDEX CONCURRENTLY reaches the new index');
check_states($node, 'postgres', 'so do messages in every state');

stall_reindex();
$reindex->cancel;
like($reindex->error, qr/ERROR:  57014/, 'a REINDEX CONCURRENTLY is cancelled');
$blocker->query('COMMIT');
is($node->take_all('q'), 'meanwhile', 'the indexes that it leaves behind do no harm');
$node->query(q{SELECT 'DROP INDEX CONCURRENTLY ' || indexrelid::regclass FROM pg_index
	WHERE indrelid = 'sb.stored_message'::regclass AND NOT indisvalid \gexec});
check_states($node, 'postgres', 'and can be dropped');

$traffic->advance->stop;
is($node->error_of($check_indexes), '', 'the indexes have every row');
$traffic->check('the traffic survives it all');

# A rewrite puts the changed row, frozen, just where the cached one was.
$node->create_database('single');
$node->query(q{SELECT sb.create_queue('q'); VACUUM FULL sb.stored_entity}, 'single');
my $sender = $node->session('single');
$sender->query(q{SELECT sb.send('q', 'm')});
$node->query(q{SELECT sb.alter_entity('q', status => 'disabled'); VACUUM FULL sb.stored_entity}, 'single');
like($sender->error_of(q{SELECT sb.send('q', 'm')}), qr/ERROR:  SB003/, 'VACUUM FULL does not hide a change of settings');

$_->quit for $veteran, $blocker, $reindex, $sender;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
