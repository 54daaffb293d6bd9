# Redrive, move and purge of a large backlog: atomic, cancellable, in bounded memory,
# and out of the way of traffic.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Cost qw(add_counters);
use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Test::More;

my $messages = short_or_long(30_000, 1_000_000);
my $node = Sbmsg::Node->start_new('main', 'autovacuum = off', 'max_wal_size = 1GB', 'log_statement = none');
add_counters($node);

# Every message is a session of its own, and is dead-lettered on its way in.
$node->query(
	"SELECT sb.create_queue('q', status => 'send_disabled', duplicate_window => '1 h', requires_session => true);
	 SELECT sb.create_queue('source', forward_to => 'q');
	 SELECT count(sb.send('source', n, session_id => n::text, properties => '{\"a\": 1}')) FROM generate_series(1, $messages) n;
	 SELECT sb.alter_entity('q', status => 'active')");

my $redrive = q{sb.redrive('source/$deadletterqueue')};
my $purge = q{sb.purge('q')};

sub stored
{
	return $node->query(
		q{SELECT count(*) FILTER (WHERE mailbox % 8 = 1), count(*) FILTER (WHERE mailbox % 8 = 0) FROM sb.stored_message});
}

sub check_cancel
{
	my ($call) = @_;
	my $before = stored();
	my (undef, $deleted, $error) = $node->psql(
		'postgres',
		"BEGIN; SELECT FROM sb.peek('q'); SAVEPOINT s; SET LOCAL statement_timeout = '5 ms'; SELECT $call; ROLLBACK TO s;
		 SELECT pg_stat_get_xact_tuples_deleted('sb.stored_message'::regclass)",
		on_error_stop => 0);

	like($error, qr/statement timeout/, "$call can be cancelled");
	cmp_ok($deleted, '<', $messages, 'before it is through');
	is(stored(), $before, 'and has then done nothing');
	return;
}

# Runs the call in a transaction that stays open, with traffic and samples of
# its memory for as long as it takes.
sub run_under_traffic
{
	my ($call) = @_;
	my ($operator, $traffic) = map { $node->session } 1 .. 2;
	my $pid = $operator->pid;
	my $log_size = -s $node->logfile;
	my $before = stored();
	my $sample = "SELECT pg_log_backend_memory_contexts($pid)";
	my ($rounds, $served) = (0, 0);

	$operator->query(q{SELECT FROM sb.peek('q'); BEGIN});
	$node->query($sample);
	$operator->begin_query("SELECT $call");
	do
	{
		$rounds++;
		$served += $traffic->query(
			"$sample \\gset
			 BEGIN;
			 SELECT sb.send('source', 'live', session_id => 'live') \\gset
			 SELECT session_token FROM sb.accept_session('q', 'live') \\gset
			 SELECT count(sb.complete(lock_token)) FROM sb.receive('q', 10, session_token => :'session_token');
			 SELECT sb.close_session(:'session_token'), pg_sleep(0.02) \\gset
			 COMMIT");
	} until $traffic->query("SELECT state <> 'active' AND backend_xid IS NOT NULL FROM pg_stat_activity WHERE pid = $pid") eq 't';
	is($operator->result, $messages, "$call takes them all");
	is($served, $rounds, 'while traffic goes on');
	is(stored(), $before, 'others see nothing of it yet');

	my @bytes = slurp_file($node->logfile, $log_size) =~ /Grand total: (\d+) bytes/g;
	my ($least, $most) = (sort { $a <=> $b } @bytes)[ 0, -1 ];
	note scalar(@bytes) . " samples, from $least to $most bytes";
	cmp_ok($most - $least, '<', 2_000_000, 'its memory does not grow');
	$traffic->quit;
	return $operator;
}

sub finish
{
	my ($session, $end) = @_;

	$session->query($end);
	$session->quit;
	return;
}

# A destination that is full is not counted again for each message that it
# refuses, however quick that would be.
for my $quota (1_000, 100_000)
{
	my ($moved, $buffers) = split /\n/, $node->query(
		qq{BEGIN; SELECT sb.create_queue('full', max_size_bytes => $quota) \\gset
		   SELECT sb.redrive('source/\$deadletterqueue', destination => 'full');
		   SELECT buffers FROM reads; ROLLBACK});
	ok($moved > 0 && $moved < $messages, "a destination of $quota bytes takes some");
	cmp_ok($buffers, '<', 2 * $messages, 'and refuses the rest cheaply');
}

check_cancel($redrive);
finish(run_under_traffic($redrive), 'COMMIT');
is(stored(), "0|$messages", 'the commit moves them all');
is($node->query(q{SELECT bool_and(body::bigint = n) FROM (SELECT body, row_number() OVER (ORDER BY sequence_number) FROM sb.messages) m (body, n)}),
	't', 'each once, and in order');

$node->query(q{SELECT sb.alter_entity('q', retain => '1 h'), sb.create_queue('aside')});
finish(run_under_traffic(q{sb.move('q', 'aside')}), 'ROLLBACK');
$node->query(q{SELECT sb.alter_entity('q', reset => '{retain}')});

check_cancel($purge);
finish(run_under_traffic($purge), 'COMMIT');
is(stored(), '0|0', 'the commit deletes them all');
ok($node->eventually('NOT EXISTS (SELECT FROM sb.stored_message)'), 'and no trace of their sessions stays');
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');

done_testing();
