# The example programs: ordinary work, failures, restarts and stopping.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Example;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
local @ENV{qw(PGPORT PGUSER)} = ($node->port, $node->query('SELECT user'));

my $cannot_connect = qr/connection to server .* failed|connection (failed|is bad)|connect E[A-Z]+/;

sub start_afresh
{
	$node->query(q{DROP TABLE IF EXISTS orders, shipments; SELECT sb.drop_entity('orders', if_exists => true)});
	$node->query(slurp_file('examples/schema.sql'));
	return;
}

sub produce
{
	my (@orders) = @_;
	system_or_bail('examples/producer', @orders);
	return;
}

# Start a consumer, and hold it in the work for its first message until the
# session returned commits.
sub start_stalled_consumer
{
	my ($language, $name) = @_;
	my $blocker = $node->background_psql('postgres');

	$blocker->query_safe('BEGIN; LOCK shipments');
	my $consumer = Sbmsg::Example->start($language, $name);
	$node->wait_until("count(*) = 1 FROM pg_locks WHERE relation = 'shipments'::regclass AND NOT granted");
	return ($consumer, $blocker);
}

sub test_producer
{
	command_like([ 'examples/producer', 'tea', 2 ], qr/^placed order-1: 2 x tea$/, 'producer');
	is($node->query("SELECT message_id, body::jsonb = to_jsonb(orders) FROM sb.peek('orders'), orders"),
		'order-1|t', 'the message carries the row');

	$node->query("SELECT sb.alter_entity('orders', status => 'send_disabled')");
	command_fails_like([ 'examples/producer', 'gin', 1 ], qr/disabled/, 'a refused send');
	is($node->query('SELECT count(*) FROM orders'), 1, 'an order whose send fails is rolled back');

	command_fails_like([ 'examples/producer', 'tea' ], qr/^usage/, 'a missing argument');
	return;
}

sub test_competing_consumers
{
	my ($language) = @_;
	my ($alice, $bob) = map { Sbmsg::Example->start($language, $_) } qw(alice bob);
	my $log_start = -s $node->logfile;

	$node->wait_until($_->is_waiting) for $alice, $bob;
	produce(map { ("item$_", 1) } 1 .. 50);
	$node->wait_until("count(*) = 50 AND NOT EXISTS (SELECT FROM sb.peek('orders')) FROM shipments");

	produce('nothing', 0);
	$node->wait_until(q{count(*) = 1 FROM sb.peek('orders/$deadletterqueue')});
	like(
		$node->query(q{SELECT delivery_count, last_error FROM sb.peek('orders/$deadletterqueue')}),
		qr/^3\|.*violates check constraint/,
		'an order that cannot ship is dead-lettered with its error');

	$node->wait_until($_->is_waiting) for $alice, $bob;
	$alice->signal('TERM');
	$alice->exits_cleanly('SIGTERM stops a waiting consumer');
	$bob->signal('INT');
	$bob->exits_cleanly('so does SIGINT');

	my @completed = ($alice->output . $bob->output) =~ /order-(\d+), delivery 1: completed/g;
	is_deeply([ sort { $a <=> $b } @completed ], [ 1 .. 50 ], 'each order was completed once');
	unlike($alice->output . $bob->output, qr/ERROR/, 'and nothing was reported as an error');

	return if $language eq 'Node.js';    # which hangs up instead
	is(scalar(() = slurp_file($node->logfile, $log_start) =~ /canceling statement due to user request/g),
		2, 'both waits were cancelled in the server');
	return;
}

sub test_losing_the_server
{
	my ($language) = @_;
	my $carol = Sbmsg::Example->start($language, 'carol');
	my $shipped = 0;

	for my $mode (qw(fast immediate))
	{
		$node->wait_until($carol->is_waiting);
		$node->stop($mode);
		$carol->wait_for_output($cannot_connect);
		$node->start;

		produce('milk', 1);
		my $id = $node->query('SELECT max(id) FROM orders');
		$carol->wait_for_output(qr/order-$id, delivery 1: completed/);
		is($node->query('SELECT count(*) FROM shipments'), ++$shipped, "work resumes after a $mode shutdown");
		$carol->forget_output;
	}

	$node->stop;
	$carol->wait_for_output($cannot_connect);
	$carol->signal('TERM');
	$carol->exits_cleanly('SIGTERM stops a consumer that has no server');
	$node->start;
	return;
}

sub test_stopping_within_a_batch
{
	my ($language) = @_;

	produce(map { ("item$_", 1) } 1 .. 4);
	my ($dave, $blocker) = start_stalled_consumer($language, 'dave');
	$dave->signal('TERM');
	$dave->wait_for_output(qr/stopping/) if $language ne 'C';    # an event loop takes a moment to hear
	$blocker->query_safe('COMMIT');
	$blocker->quit;
	$dave->exits_cleanly('SIGTERM stops a working consumer');
	is_deeply(
		[ $dave->output =~ /delivery 1: (\w+)/g ],
		[qw(completed released released released)],
		'it finishes the message in hand and releases the others');
	is($node->query("SELECT delivery_count, sb.complete(lock_token) FROM sb.receive('orders', 10)"),
		"1|\n1|\n1|", 'they can be received at once, and the delivery was not counted');
	return;
}

sub test_lapsed_lock
{
	my ($language) = @_;

	$node->query("SELECT sb.alter_entity('orders', lock_duration => '10 ms', max_delivery_count => 1000)");
	produce('slow', 1);
	my ($erin, $blocker) = start_stalled_consumer($language, 'erin');
	$node->wait_until(q{count(sb.complete(lock_token)) = 1 FROM sb.receive('orders', lock_duration => '1 h')});
	$blocker->query_safe('COMMIT');
	$blocker->quit;
	$erin->wait_for_output(qr/delivery 1: lock lost/);

	$node->query("SELECT sb.alter_entity('orders', lock_duration => '1 h')");
	produce('next', 1);
	$erin->wait_for_output(qr/completed/);
	$erin->signal('TERM');
	$erin->exits_cleanly('a consumer carries on after losing a lock');
	unlike($erin->output, qr/ERROR/, 'and does not take it for an error');
	return;
}

start_afresh();
test_producer();

Sbmsg::Example::for_each_language(
	sub {
		my ($language) = @_;

		for my $test (\&test_competing_consumers, \&test_losing_the_server,
			\&test_stopping_within_a_batch, \&test_lapsed_lock)
		{
			start_afresh();
			$test->($language);
		}
	});

done_testing();
