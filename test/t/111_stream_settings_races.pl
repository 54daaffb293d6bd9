# Old rules and settings are not applied to the rows of a log that came after new ones.

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Sbmsg::Clock;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');
my $clock = Sbmsg::Clock->new($node, 'postgres');
my ($app, $deploy, $gate, $worker) = map { $clock->session } 1 .. 4;
my $module = abs_path('test/modules/stand_in.so');

sub take
{
	my ($stream) = @_;
	return $app->query("SELECT string_agg(body, ' ') FROM sb.receive('t/subscriptions/$stream', 9, mode => 'receive_and_delete')");
}

# The worker is held up in a task of the topic, before it comes to trimming.
$node->add_gate('sb.stored_message', 'body', q{body = 'scheduled' AND available_at IS NULL});
$app->query(q{SELECT sb.create_topic('kept'), sb.create_subscription('kept', 's'), sb.send('kept', 'scheduled', delay => '1 s')});
$clock->set_forward(1);
$gate->query('SELECT pg_advisory_lock(1)');
$worker->begin_blocked('CALL worker_round()');
$deploy->query(<<~'SQL');
	SELECT sb.alter_entity('kept', retain => '1 week');
	SELECT sb.send('kept', 'lasting');
	SELECT set_clock(now() - interval '1 day 1 hour'), sb.send('kept', 'expired', ttl => '1 s');
	SQL
$gate->query('SELECT pg_advisory_unlock(1)');
$worker->result;
is($app->query(q{SELECT string_agg(body, ' ' ORDER BY sequence_number) FROM sb.history WHERE entity = 'kept'}),
	'lasting expired', 'a task that began without "retain" trims nothing that was sent with it');

# A commit is visible a moment before the reader is told of its changes.
$app->query(<<~SQL);
	CREATE FUNCTION stall_commits() RETURNS void LANGUAGE c AS '$module';
	SELECT sb.create_topic('t'), sb.create_subscription('t', 'old', stream => true, filter => 'sys.Label = ''a''');
	SELECT sb.send('t', 'a1', subject => 'a');
	SQL
is(take('old'), 'a1', 'a reader knows the rules of its stream');
$gate->query('SELECT pg_advisory_lock(2)');
$deploy->query(<<~'SQL');
	BEGIN;
	SELECT stall_commits(), sb.create_rule('t/subscriptions/old', 'b', 'sys.Label = ''b''');
	SELECT sb.create_subscription('t', 'new', stream => true);
	SELECT sb.send('t', 'b1', subject => 'b'), sb.send('t', 'a2', subject => 'a');
	SQL
$deploy->begin_blocked('COMMIT');
is(take('old'), 'b1 a2', 'and does not pass a message that came with a new one');
is(take('new'), 'b1 a2', 'nor come away empty from a new stream');
$gate->query('SELECT pg_advisory_unlock(2)');
$deploy->result;

$clock->quit;
done_testing();
