# Serialization failures and deadlocks: our tables cause none, and those of the
# application's tables use up no delivery.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'deadlock_timeout = 20ms');
my ($consumer, $rival) = map { $node->session } 1 .. 2;
my $serializable = 'BEGIN ISOLATION LEVEL SERIALIZABLE';

$node->query(
	q{CREATE TABLE account (id int PRIMARY KEY, balance int);
	  INSERT INTO account VALUES (1, 0), (2, 0);
	  SELECT sb.create_queue('q', max_delivery_count => 2), sb.create_queue('s', requires_session => true)});

is( $consumer->query(
		"$serializable;" . q{
		SELECT sb.create_topic('t', duplicate_window => '1 h', max_size_bytes => 100000),
		       sb.create_subscription('t', 'a', forward_to => 's'), sb.create_subscription('t', 'b') \g /dev/null
		SELECT FROM sb.send_batch('t', array_fill(repeat('x', 2000), '{3}'), '{1,2,3}', session_id => 'a') \g /dev/null
		SELECT session_token AS session FROM sb.accept_session('s') \gset
		SELECT sb.defer(lock_token) AS number FROM sb.receive('s', session_token => :'session') \gset
		SELECT sb.dead_letter(lock_token) FROM sb.receive_deferred('s', ARRAY[:number], session_token => :'session') \g /dev/null
		SELECT sb.receive('s', session_token => :'session'), sb.set_session_state(:'session', 'x') \g /dev/null
		SELECT sb.get_session_state(:'session'), sb.close_session(:'session') \g /dev/null
		SELECT sb.peek('s'), sb.redrive('s/$deadletterqueue'), sb.purge('s'), sb.complete_batch(ARRAY[:'session'::uuid]) \g /dev/null
		SELECT sb.grant('send', 'public', 't'), sb.drop_entity('t'), sb.audit() \g /dev/null
		SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock';
		COMMIT}),
	0, 'no call takes a predicate lock');

$node->pgbench(
	'--no-vacuum --client=8 --transactions=150', 0, [qr/failed transactions: 0 /], [qr/^$/],
	'senders and consumers of sessions do not abort each other',
	{
		'send' => "\\set id random(1, 5)\n$serializable; SELECT sb.send('s', 'm', session_id => :id::text); COMMIT;",
		'consume' => "$serializable;" . q{
			SELECT (SELECT count(sb.complete(lock_token)) FROM sb.receive('s', 3, session_token => a.session_token)),
			       sb.close_session(a.session_token)
			FROM sb.accept_session('s') a;
			COMMIT;}
	});
is($node->query(q{SELECT received_total > 100, dead_lettered FROM sb.stats WHERE entity = 's'}), 't|0', 'and nothing is dead-lettered');

sub deliveries
{
	return $node->query(q{SELECT string_agg(delivery_count || ' ' || state, ', ') FROM sb.peek('q')});
}

sub pay
{
	my ($id) = @_;
	return "UPDATE account SET balance = balance + 1 WHERE id = $id";
}

sub fails_with
{
	my ($state, $sql, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($consumer->error_of($sql), qr/ERROR:  $state/, $name);
}

my $receive = q{SELECT FROM sb.receive('q', 2)};
my $fresh = '0 active, 0 active';
$node->query(q{SELECT sb.send_batch('q', '{a,b}'::text[]), sb.alter_entity('q', retry_delay => '1 h')});

$consumer->query("BEGIN ISOLATION LEVEL REPEATABLE READ; $receive");
$rival->query(pay(1));
fails_with('40001', pay(1) . '; SELECT 1; ROLLBACK', 'a concurrent update fails the consumer');
is(deliveries(), $fresh, 'and costs neither a delivery nor a pause');

$_->query("$serializable; SELECT sum(balance) FROM account") for $consumer, $rival;
$consumer->query("$receive;" . pay(1));
$rival->query(pay(2) . '; COMMIT');
fails_with('40001', 'COMMIT', 'write skew fails it at the commit');
is(deliveries(), $fresh, 'which costs nothing either');

$consumer->query("BEGIN; $receive;" . pay(1) . '; SAVEPOINT s');
$rival->query(q{BEGIN; SET LOCAL deadlock_timeout = '1 h';} . pay(2));
$rival->begin_blocked(pay(1) . '; COMMIT');
fails_with('40P01', pay(2) . '; ROLLBACK TO s; ROLLBACK', 'a deadlock fails it inside a savepoint');
$rival->result;
is(deliveries(), $fresh, 'and the rollback that follows costs nothing');

$consumer->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM account');
$rival->query(pay(1));
$consumer->query(
	q{DO $$ BEGIN PERFORM sb.receive('q', 2);} . pay(1) . q{; EXCEPTION WHEN serialization_failure THEN END $$; COMMIT});
is(deliveries(), $fresh, 'nor does a failure that an EXCEPTION block catches');

$node->query(q{SELECT sb.alter_entity('q', reset => '{retry_delay}')});
fails_with('22012', "BEGIN; $receive; SELECT 1 / 0; ROLLBACK", 'a fault of its own fails the consumer');
is(deliveries(), '1 active, 1 active', 'which does count');
$consumer->query("BEGIN ISOLATION LEVEL REPEATABLE READ; $receive");
$rival->query(pay(1));
fails_with('40001', pay(1) . '; ROLLBACK', 'the last delivery meets a conflict');
is(deliveries(), '1 active, 1 active', 'and the earlier count stands');

for my $command ('GRANT CONNECT ON DATABASE postgres TO PUBLIC', 'ALTER DATABASE postgres CONNECTION LIMIT 30')
{
	$node->query($command);
	is(deliveries(), '1 active, 1 active', "it also outlasts $command");
}

$_->quit for $consumer, $rival;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
