# sb.health() says why the worker is not doing its work.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
$node->add_clock;

# "later" runs the check with its clock ahead, to spare us the wait.
sub reports
{
	my ($pattern, $name, $later) = @_;
	my $clock = $later ? "set_clock(now() + interval '$later') \\gset\nSELECT" : '';

	return ok($node->eventually("$clock NOT ok AND detail ~ '$pattern' FROM sb.health() WHERE check_name = 'worker'"), $name);
}

sub recovers
{
	my ($name) = @_;
	return ok($node->eventually(q{ok FROM sb.health() WHERE check_name = 'worker'}), $name);
}

# An index of the user's own gets in the way of dead-lettering.
$node->query(<<'SQL');
CREATE FUNCTION obstacle(body text) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    PERFORM pg_terminate_backend(pg_backend_pid()) WHERE body = 'exit';
    PERFORM pg_sleep(3600) WHERE body IN ('hang', 'exit');
    RAISE 'not today';
END
$$;
CREATE INDEX obstacle ON sb.stored_message (obstacle(body)) WHERE dead_letter_reason IS NOT NULL;
SELECT sb.create_queue(name, dead_letter_on_expiry => true) FROM unnest('{slow, fatal, failing}'::text[]) name;
SQL
recovers('a worker that has nothing to do is well');

$node->query(q{SELECT sb.send('slow', 'hang', ttl => '10 ms')});
$node->wait_until(q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
my $pid = $node->query(q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
reports(qq{process $pid, has been at its work on "slow"}, 'one that hangs is named, with its entity', '2 min');
$node->query("SELECT sb.drop_entity('slow'); SELECT pg_terminate_backend($pid, 60000)");

$node->query(q{SELECT sb.send('fatal', 'exit', ttl => '10 ms')});
reports('keeps exiting', 'a worker that dies whenever it starts');
$node->query(q{SELECT sb.drop_entity('fatal')});
recovers('until one lives');

$node->query(q{SELECT sb.send('failing', 'fail', ttl => '10 ms')});
reports('failed at its work on "failing": not today', 'a task that fails is named, with its error');
$node->query('DROP INDEX sb.obstacle');
$node->restart;
recovers('a restart forgets the failure');

my $loader = $node->session;
$loader->query('BEGIN; INSERT INTO sb.stored_rule SELECT * FROM sb.stored_rule');
reports('paused while the tables are being restored', 'a restore');
$loader->quit;
recovers('and its end');

$node->query('ALTER DATABASE postgres IS_TEMPLATE true');
reports('template', 'a template');
$node->query('ALTER DATABASE postgres IS_TEMPLATE false');

for my $case ([ 1, 'worker' ], [ 0, 'launcher' ])
{
	my ($slots, $process) = @$case;

	$node->restart_with('max_logical_replication_workers = 0', "max_worker_processes = $slots");
	reports("The $process cannot start.*max_worker_processes", "no slot for the $process", '10 s');
}

done_testing();
