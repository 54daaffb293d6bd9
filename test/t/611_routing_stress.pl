# Forwarding and fan-out under concurrent clients: order is kept, and no message
# or shared body is lost or leaked.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $seed = 20260;
my $senders = 4;

my $node = Sbmsg::Node->start_new('main', 'log_statement = none');

# Each client counts its transactions in :n.
sub run_clients
{
	my ($name, $transactions, $script) = @_;

	$node->pgbench("--no-vacuum --random-seed=$seed --client=$senders --transactions=$transactions --define=n=0",
		0, [qr{processed: (\d+)/\1$}m], [], "$name: every transaction ran", { $name => "\\set n :n + 1\n$script" });
	return;
}

$node->query(
	q{
	CREATE TABLE sent (sender int, n int);
	SELECT sb.create_queue('source'), sb.create_queue('destination');
	INSERT INTO sent SELECT -1, generate_series(1, 5000);
	SELECT count(sb.send('source', n, subject => '-1')) FROM generate_series(1, 5000) n;
});

# One client sets the forward in mid-stream.  Some sends are slow to commit, and
# some roll back.
run_clients(
	'drain', 1000, q{
	\set luck random(1, 100)
	BEGIN;
	INSERT INTO sent VALUES (:client_id, :n);
	SELECT sb.send('source', :n, subject => :client_id::text);
	\if :client_id = 0 and :n = 200
		SELECT sb.alter_entity('source', forward_to => 'destination');
		COMMIT;
	\elif :luck <= 5
		ROLLBACK;
	\elif :luck <= 15
		\sleep 1 ms
		COMMIT;
	\else
		COMMIT;
	\endif
});
$node->wait_until("NOT EXISTS (SELECT FROM sb.messages WHERE entity = 'source')");

$node->query(
	q{
	CREATE TABLE arrived AS
	SELECT subject::int AS sender, body::int AS n, ordinality
	FROM sb.receive('destination', 10000) WITH ORDINALITY
});
is( $node->query(
		'SELECT * FROM (TABLE sent EXCEPT ALL SELECT sender, n FROM arrived) lost LIMIT 5'),
	'',
	'every committed message arrived');
is($node->query('SELECT count(*) FROM arrived'), $node->query('SELECT count(*) FROM sent'), 'and no other');
is( $node->query(
		q{
		SELECT * FROM (SELECT sender, n, lag(n) OVER (PARTITION BY sender ORDER BY ordinality) FROM arrived) a
		WHERE n <= lag LIMIT 5}),
	'',
	"in each sender's order");

# The subject is the body's checksum.
$node->query(
	q{
	CREATE TABLE published (checksum text);
	CREATE TABLE consumed (entity text, checksum text, intact bool);
	SELECT sb.create_topic('t');
	SELECT sb.create_subscription('t', 's' || s, max_delivery_count => 1000) FROM generate_series(1, 3) s;

	CREATE FUNCTION publish(seed text) RETURNS void BEGIN ATOMIC
		INSERT INTO published SELECT md5(body)
		FROM (SELECT string_agg(md5(seed || i), '') FROM generate_series(1, 200) i) b (body),
			sb.send('t', body, subject => md5(body));
	END;

	CREATE FUNCTION consume(s int, batch int) RETURNS void BEGIN ATOMIC
		INSERT INTO consumed SELECT entity, subject, md5(body) = subject
		FROM sb.receive('t/subscriptions/s' || s, batch) m, sb.complete(m.lock_token);
	END;
});
run_clients(
	'fan-out', 400, q{
	\set s random(1, 3)
	SELECT publish(:client_id || '/' || :n);
	BEGIN;
	SELECT consume(:s, 5);
	\sleep 200 us
	\if random(1, 10) = 1
		ROLLBACK;
	\else
		COMMIT;
	\endif
});

# Rolled-back messages come back one a call.
$node->query('SELECT consume(s, 100) FROM generate_series(1, 3) s, generate_series(1, 1600)');

is( $node->query('SELECT count(*), count(DISTINCT (entity, checksum)) FROM consumed JOIN published USING (checksum)'),
	join('|', (3 * 400 * $senders) x 2),
	'each subscription consumed each message once');
is($node->query('SELECT count(*) FROM consumed WHERE intact IS NOT TRUE'), '0', 'with its body');

ok($node->eventually('NOT EXISTS (TABLE sb.shared_body)'), 'no body is leaked');
is($node->query('SELECT sb.audit()'), '0', 'no hint needed repair');

done_testing();
