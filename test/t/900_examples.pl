# The example programs: ordinary work, failures, restarts and stopping.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;
$node->safe_psql('postgres', slurp_file('examples/schema.sql'));
local $ENV{PGPORT} = $node->port;

my @consumers;

END
{
	local $? = $?;
	$_->{harness}->kill_kill(grace => 1) for grep { !$_->{stopped} } @consumers;
}

sub query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub wait_until
{
	my ($condition) = @_;
	$node->poll_query_until('postgres', "SELECT $condition")
	  or die "timed out waiting for $condition";
	return;
}

sub start_consumer
{
	my ($name) = @_;
	my $consumer = {
		name => $name,
		output => '',
		timer => IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default)
	};

	$consumer->{harness} = IPC::Run::start([ 'examples/consumer', $name ],
		'&>', \$consumer->{output}, $consumer->{timer});
	push @consumers, $consumer;
	return $consumer;
}

sub wait_for_output
{
	my ($consumer, $pattern) = @_;
	$consumer->{harness}->pump until $consumer->{output} =~ $pattern;
	return;
}

sub wait_until_waiting
{
	my ($consumer) = @_;
	wait_until(
		"count(*) = 1 FROM pg_stat_activity WHERE application_name = '$consumer->{name}'
		 AND state = 'active' AND query LIKE 'CALL sb.wait%'");
	return;
}

sub exits_cleanly
{
	my ($consumer, $test_name) = @_;
	$consumer->{stopped} = 1;
	ok($consumer->{harness}->finish, $test_name) or diag($consumer->{output});
	return;
}

sub produce
{
	my (@orders) = @_;
	system_or_bail('examples/producer', @orders);
	return;
}

sub wait_until_shipped
{
	my ($count) = @_;
	wait_until("count(*) = $count AND NOT EXISTS (SELECT FROM sb.peek('orders')) FROM shipments");
	return;
}

# Start a consumer, and hold it in the work for its first message until the
# session returned commits.
sub start_stalled_consumer
{
	my ($name) = @_;
	my $blocker = $node->background_psql('postgres');

	$blocker->query_safe('BEGIN; LOCK shipments');
	my $consumer = start_consumer($name);
	wait_until("count(*) = 1 FROM pg_locks WHERE relation = 'shipments'::regclass AND NOT granted");
	return ($consumer, $blocker);
}

# The producer

command_like([ 'examples/producer', 'tea', 2 ], qr/^placed order-1: 2 x tea$/, 'producer');
is( query("SELECT message_id, body::jsonb = to_jsonb(orders) FROM sb.peek('orders'), orders"),
	'order-1|t', 'the message carries the row');

query("SELECT sb.alter_entity('orders', status => 'send_disabled')");
command_fails_like([ 'examples/producer', 'gin', 1 ], qr/disabled/, 'a refused send');
is(query('SELECT count(*) FROM orders'), 1, 'an order whose send fails is rolled back');
query("SELECT sb.alter_entity('orders', status => 'active')");

command_fails_like([ 'examples/producer', 'tea' ], qr/^usage/, 'a missing argument');

# Competing consumers

my $alice = start_consumer('alice');
my $bob = start_consumer('bob');
wait_until_waiting($_) for $alice, $bob;
produce(map { ("item$_", 1) } 1 .. 49);
wait_until_shipped(50);

produce('nothing', 0);
wait_until(q{count(*) = 1 FROM sb.peek('orders/$deadletterqueue')});
like(
	query(q{SELECT delivery_count, last_error FROM sb.peek('orders/$deadletterqueue')}),
	qr/^3\|.*violates check constraint/,
	'an order that cannot ship is dead-lettered with its error');

wait_until_waiting($_) for $alice, $bob;
$alice->{harness}->signal('TERM');
exits_cleanly($alice, 'SIGTERM stops a waiting consumer');
$bob->{harness}->signal('INT');
exits_cleanly($bob, 'so does SIGINT');

my @completed = "$alice->{output}$bob->{output}" =~ /order-(\d+), delivery 1: completed/g;
is( join(',', sort { $a <=> $b } @completed),
	query("SELECT string_agg(id::text, ',' ORDER BY id) FROM orders WHERE quantity > 0"),
	'each order was completed once');
is( scalar(() = slurp_file($node->logfile) =~ /canceling statement due to user request/g),
	2, 'both waits were cancelled in the server');

# Losing the server

my $carol = start_consumer('carol');
my $shipped = 50;
for my $mode (qw(fast immediate))
{
	wait_until_waiting($carol);
	$node->stop($mode);
	wait_for_output($carol, qr/connection to server .* failed/);
	$node->start;

	produce('milk', 1);
	my $id = query('SELECT max(id) FROM orders');
	wait_for_output($carol, qr/order-$id, delivery 1: completed/);
	is(query('SELECT count(*) FROM shipments'), ++$shipped, "work resumes after a $mode shutdown");
	$carol->{output} = '';
}

$node->stop;
wait_for_output($carol, qr/connection to server .* failed/);
$carol->{harness}->signal('TERM');
exits_cleanly($carol, 'SIGTERM stops a consumer that has no server');
$node->start;

# Stopping part way through a batch

produce(map { ("item$_", 1) } 1 .. 4);
my ($dave, $blocker) = start_stalled_consumer('dave');
$dave->{harness}->signal('TERM');
$blocker->query_safe('COMMIT');
$blocker->quit;
exits_cleanly($dave, 'SIGTERM stops a working consumer');
is_deeply(
	[ $dave->{output} =~ /delivery 1: (\w+)/g ],
	[qw(completed released released released)],
	'it finishes the message in hand and releases the others');
is( query("SELECT delivery_count, sb.complete(lock_token) FROM sb.receive('orders', 10)"),
	"1|\n1|\n1|", 'they can be received at once, and the delivery was not counted');

# A lock that lapses during the work

query("SELECT sb.alter_entity('orders', lock_duration => '10 ms', max_delivery_count => 1000)");
produce('slow', 1);
(my $erin, $blocker) = start_stalled_consumer('erin');
wait_until(q{count(sb.complete(lock_token)) = 1 FROM sb.receive('orders', lock_duration => '1 h')});
$blocker->query_safe('COMMIT');
$blocker->quit;
wait_for_output($erin, qr/delivery 1: lock lost/);

query("SELECT sb.alter_entity('orders', lock_duration => '1 h')");
produce('next', 1);
wait_for_output($erin, qr/completed/);
$erin->{harness}->signal('TERM');
exits_cleanly($erin, 'a consumer carries on after losing a lock');
unlike($erin->{output}, qr/ERROR/, 'and does not take it for an error');

done_testing();
