# Under traffic: workers that are terminated, and more databases than worker slots.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::Traffic;
use Test::More;

# One slot for the launcher, and two for workers that never leave for idleness.
my $node = Sbmsg::Node->start_new(
	'main',
	'max_worker_processes = 3',
	'max_logical_replication_workers = 0',
	'sbmsg.worker_idle_timeout = 1h');
my $traffic = Sbmsg::Traffic->new($node)->start->advance;
my $launcher = q{FROM pg_stat_activity WHERE backend_type = 'sbmsg launcher'};

for (1 .. short_or_long(1, 20))
{
	for my $victims ([qw(worker)], [qw(launcher worker)])
	{
		my $pid = $node->worker_pid('postgres');

		$node->query("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'sbmsg $_'")
		  for @$victims;
		isnt($node->worker_pid('postgres'), $pid, "the worker is back after terminating: @$victims");
		$traffic->advance;
	}
}
is($node->query("SELECT count(*) $launcher"), 1, 'there is one launcher');
$traffic->stop;
$traffic->check('the traffic survives');

# The index stops the worker half-way through a batch of activations.
$node->query(<<'SQL');
SELECT sb.create_topic('t'), sb.create_subscription('t', 's');
CREATE FUNCTION stall(body text, available_at timestamptz) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1) WHERE body = '50' AND available_at IS NULL
        AND set_config('lock_timeout', '0', true) IS NOT NULL;
    RETURN true;
END $$;
CREATE INDEX ON sb.stored_message (stall(body, available_at));
SQL
my $holder = $node->session;
$holder->query('SELECT pg_advisory_lock(1)');
$node->query(q{SELECT sb.send_batch('t', ARRAY(SELECT generate_series(1, 100)), delay => '50 ms')});
$node->wait_until(q{count(pg_terminate_backend(pid, 60000)) = 1 FROM pg_stat_activity WHERE wait_event = 'advisory'});
$holder->quit;
$node->wait_until(q{count(*) = 0 FROM sb.stored_message WHERE available_at IS NOT NULL});
is($node->take_all('t/subscriptions/s'), join(',', 1 .. 100), 'a task that was cut short is done again, once and in order');

my @databases = map { "tenant$_" } 1 .. short_or_long(4, 12);
$node->create_database($_) for @databases;
my %traffic = map { $_ => Sbmsg::Traffic->new($node, $_)->start(clients => 1) } @databases;
$_->advance for values %traffic;

# Only a worker can deliver these, and every database has work for one all the time.
$node->query(q{SELECT sb.create_topic('t'), sb.create_subscription('t', 's'), sb.send('t', 'm', delay => '10 ms')}, $_)
  for @databases;
is($node->query(q{SELECT body FROM sb.receive('t/subscriptions/s', wait => '60 s')}, $_), 'm', "$_ gets its turn")
  for @databases;
$_->stop for values %traffic;
$traffic{$_}->check("the traffic of $_ is whole") for @databases;

is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
