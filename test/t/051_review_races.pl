# After a large rollback the worker writes delivery counts to the rows, beside the receivers.
# That must not reorder a session, or lose a delivery.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting);
use Test::More;

my $node = start_for_counting();
my $clock = Sbmsg::Clock->new($node);
my ($app, $receiver, $worker) = map { $clock->session } 1 .. 3;

$node->add_gate('sb.stored_message', 'mailbox', 'dead_letter_reason IS NOT NULL');

# This keeps the worker's writes from being HOT updates, as a full page would.
$node->query('CREATE INDEX ON sb.stored_message (rolled_back)');

sub accept_session
{
	my ($queue, $id) = @_;
	return $app->query("SELECT session_token FROM sb.accept_session('$queue', '$id')");
}

# The worker leaves the first 1,000 rollbacks in the ledger, and so writes all that come after these.
sub create_with_rollbacks
{
	my ($queue, $setting) = @_;

	$app->query(
		"SELECT sb.create_queue('$queue', requires_session => true, lock_duration => '5 min', $setting);
		 SELECT count(sb.send('$queue', n, session_id => 'crowd')) FROM generate_series(1, 1000) n");
	my $token = accept_session($queue, 'crowd');
	$app->query("BEGIN; SELECT count(*) FROM sb.receive('$queue', 1000, session_token => '$token'); ROLLBACK");
	return;
}

# The receiver reads the index, and stops at the gate as it dead-letters the first message.  The
# worker then gives the second a new version, which has an index entry of its own.
create_with_rollbacks('ordered', q{retry_delay => '10 min', dead_letter_on_expiry => true});
$app->query(
	q{SELECT sb.send('ordered', 'first', session_id => 's', ttl => '1 min');
	  SELECT sb.send('ordered', body, session_id => 's') FROM unnest('{second,third}'::text[]) body});
my $receive = "FROM sb.receive('ordered', 2, session_token => '" . accept_session('ordered', 's') . "')";
$app->query("BEGIN; SELECT $receive; ROLLBACK");
$clock->set_forward(2);
$app->query('SELECT pg_advisory_lock(1)');
$receiver->begin_blocked("SELECT string_agg(body, ',') $receive");
$worker->query('CALL worker_round()') for 1 .. 4;
is($app->query('SELECT body FROM sb.stored_message WHERE rolled_back'), 'second', 'the worker writes a row during a sweep');
$app->query('SELECT pg_advisory_unlock(1)');
is($receiver->result, '', 'and that message still holds back its session');

# The worker reads the ledger, and then waits to open an index.  A receiver that deletes needs none
# but the one that it scans.
create_with_rollbacks('counted', 'max_delivery_count => 10');
$app->query(q{SELECT sb.send('counted', 'last', session_id => 's')});
my $token = accept_session('counted', 's');
my $roll_back = "BEGIN; SELECT body FROM sb.receive('counted', mode => 'receive_and_delete', session_token => '$token'); ROLLBACK";
$receiver->query($roll_back);
$clock->set_forward(1);
$app->query('BEGIN; ALTER INDEX sb.stored_message_pass_gate_idx SET TABLESPACE pg_default');
$worker->begin_blocked(join ';', ('CALL worker_round()') x 4);
is($receiver->query($roll_back), 'last', 'a delivery is rolled back between the read of the worker and its write');
$app->query('ROLLBACK');
$worker->result;
$clock->advance(0);
is($app->query(q{SELECT delivery_count, rolled_back FROM sb.stored_message WHERE body = 'last'}), '2|t', 'and it counts');

$clock->quit;
done_testing();
