# Behind a held snapshot, the worker's clearing away comes in bounded tasks, takes time in
# proportion to what there is to clear, and does not go back over what it has cleared.

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use List::Util qw(max sum);
use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting buffers stays_flat grows_linearly);
use Test::More;

my $node = start_for_counting(q{sbmsg.audit_interval = '20 d'});
my $clock = Sbmsg::Clock->new($node, 'postgres');
my ($app, $worker) = map { $clock->session } 1 .. 2;
my ($holder, $straggler) = map { $clock->leave_behind($clock->session) } 1 .. 2;
my $module = abs_path('test/modules/stand_in.so');

$app->query("CREATE FUNCTION has_entry(regclass, bigint) RETURNS boolean LANGUAGE c STRICT AS '$module'");
$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

# Returns the cost of each of the worker's rounds, until the condition holds.
sub rounds_until
{
	my ($condition) = @_;
	my @costs;

	while (@costs == 0 || $app->query("SELECT $condition") ne 't')
	{
		die "the worker never brought about: $condition" if @costs > 500;
		$clock->set_forward(1);
		push @costs, buffers($worker, 'CALL worker_round()');
	}
	return @costs;
}

# The worker looks once more at the rows that it has deleted, which is far less work.
sub rounds_after
{
	my (@costs) = @_;
	return map { rounds_until('true') } 1 .. 2 + @costs / 5;
}

# "$make" leaves work of a size, and "$add_one" leaves a little more once that is done.  Both
# return the condition that holds when the worker is through.
sub check_costs
{
	my ($name, $size, $make, $add_one, $first_bounded_round) = @_;
	my (%dearest, %whole, %afterwards);

	for my $each ($size / 10, $size, $size * 10)
	{
		my @costs = rounds_until($make->($each));

		$dearest{$each} = max @costs[ ($first_bounded_round // 0) .. $#costs ];
		$whole{$each} = sum @costs, rounds_after(@costs);
		$afterwards{$each} = sum rounds_until($add_one->($each)), rounds_after();
	}
	stays_flat("$name: the dearest round", $size, sub { $dearest{ $_[0] } });
	grows_linearly("$name: the whole job", $size, sub { $whole{ $_[0] } });
	stays_flat("$name: one more", $size, sub { $afterwards{ $_[0] } });
	return;
}

sub deliver_shared
{
	my ($count) = @_;

	$app->query(<<~SQL);
		SELECT count(sb.send('news', repeat('x', 1100))) FROM generate_series(1, $count);
		SELECT count(*) FROM unnest('{a, b}'::text[]) s, generate_series(0, $count / 1000) n,
		    sb.receive('news/subscriptions/' || s, 1000 + 0 * n, mode => 'receive_and_delete')
		SQL
	return '(SELECT count(*) FROM sb.shared_body) = 1';
}

# An open transaction keeps a row of its own below all the others, which must not hold the worker there.
$app->query(<<~'SQL');
	SELECT sb.create_topic('news'), sb.create_topic('slow'), sb.create_queue('once', duplicate_window => '1 min');
	SELECT sb.create_subscription(t, s) FROM unnest('{news, slow}'::text[]) t, unnest('{a, b}'::text[]) s;
	SELECT sb.send('slow', repeat('x', 1100))
	SQL
$straggler->query(<<~'SQL');
	BEGIN;
	SELECT FROM sb.receive('slow/subscriptions/a', mode => 'receive_and_delete');
	SELECT sb.send('once', 'm', message_id => 'open')
	SQL
check_costs('shared bodies', 200, \&deliver_shared, sub { deliver_shared(1) });

# On the stopped clock, all of these ids are accepted at one time.
sub accept_ids
{
	my ($count) = @_;

	$app->query("SELECT count(sb.send('once', 'm', message_id => n::text)) FROM generate_series(1, $count) n");
	return 'NOT EXISTS (TABLE sb.accepted_id)';
}
check_costs('accepted ids', 500, \&accept_ids, sub { accept_ids(1) });
$straggler->query('ROLLBACK');

my $all_sealed = 'NOT EXISTS (SELECT FROM sb.dropped_entity WHERE NOT sealed)';

sub drop_queue_of
{
	my ($count) = @_;

	$app->query(<<~SQL);
		SELECT sb.create_queue('large', duplicate_window => '1 d');
		SELECT count(sb.send('large', 'm', message_id => n::text)) FROM generate_series(1, $count) n;
		SELECT sb.drop_entity('large')
		SQL
	return $all_sealed;
}
check_costs('a dropped queue', 500, \&drop_queue_of, sub { drop_queue_of(1) });
is($app->query('SELECT count(*) FROM sb.stored_message WHERE mailbox / 8 IN (SELECT id FROM sb.dropped_entity)'),
	0, 'its messages go while the snapshot is held');

# Before it deletes a queue as idle, the worker reads every row for signs of use.
my %idle_rounds;
for my $size (500, 2500, 25_000)
{
	$app->query(<<~SQL);
		SELECT sb.create_queue('idle', auto_delete_on_idle => '5 min');
		SELECT count(*) FROM generate_series(1, $size / 500) n, sb.send_batch('idle', array_fill(n::text, '{500}'))
		SQL
	$idle_rounds{$size} = [ rounds_until(q{NOT EXISTS (SELECT FROM sb.stored_entity WHERE path = 'idle')}) ];
	rounds_until($all_sealed);
}
stays_flat('an idle queue: the dearest round', 2500, sub { max @{ $idle_rounds{ $_[0] } } });
grows_linearly('an idle queue: the whole check', 2500, sub { sum @{ $idle_rounds{ $_[0] } } });

# Each drop also asks for a task of its own, and a round does all of those, so the first round is not bounded.
sub drop_queues
{
	my ($count) = @_;

	$app->query(<<~SQL);
		SELECT count(sb.create_queue('q' || n, temporary => true)) FROM generate_series(1, $count) n;
		SELECT count(sb.drop_entity('q' || n)) FROM generate_series(1, $count) n
		SQL
	return $all_sealed;
}
check_costs('dropped queues', 500, \&drop_queues, sub { drop_queues(1) }, 1);
is($app->query(q{SELECT count(*) > 5000, count(*) FILTER (WHERE has_entry('sb.stored_message', id)) FROM sb.dropped_entity}),
	't|0', 'their tombstones wait for the snapshot, and their shared memory does not');

$holder->query('COMMIT');
ok(rounds_until('NOT EXISTS (TABLE sb.dropped_entity)'), 'the tombstones go once the snapshot has');

$clock->quit;
done_testing();
