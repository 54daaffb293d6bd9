# A change of settings reaches the worker, waiters and every backend's cache,
# however it commits, and a forward never strands or reorders a backlog.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('settings');
my $one = $node->session;

sub is_empty
{
	my ($entity) = @_;
	return "NOT EXISTS (SELECT FROM sb.messages WHERE entity = '$entity')";
}

$node->query(<<~'SQL');
	SELECT sb.create_queue(name) FROM unnest('{source, target}'::text[]) name;

	CREATE PROCEDURE toggle_forward(rounds int) LANGUAGE plpgsql AS $$
	BEGIN
	    FOR round IN 1..rounds LOOP
	        PERFORM sb.alter_entity('source', reset => '{forward_to}'), sb.send('source', 'stays');
	        COMMIT;
	        PERFORM pg_sleep(0.003);
	        ASSERT (SELECT body FROM sb.receive('source', mode => 'receive_and_delete')) = 'stays';
	        PERFORM sb.send('source', 'goes');
	        COMMIT;
	        PERFORM sb.alter_entity('source', forward_to => 'target');
	        COMMIT;
	        ASSERT (SELECT body FROM sb.receive('target', 1, '1 min', 'receive_and_delete')) = 'goes';
	        COMMIT;
	    END LOOP;
	    PERFORM sb.alter_entity('source', reset => '{forward_to}');
	END $$;
	SQL
is($node->error_of('CALL toggle_forward(200)'), '', 'the worker drains by the settings of the moment');

for my $restarts (0, 1)
{
	$node->query(<<~'SQL');
		SELECT sb.send('source', 'backlog');
		BEGIN;
		SELECT sb.alter_entity('source', forward_to => 'target');
		PREPARE TRANSACTION 'forward';
		SQL
	if ($restarts)
	{
		$one->quit;
		$node->restart;
		$one = $node->session;
		$node->query(q{SELECT sb.peek('target')});
	}
	$node->let_pass('300 ms');
	$node->query(q{COMMIT PREPARED 'forward'});
	ok($node->eventually(is_empty('source')), "a prepared forward drains the backlog, after $restarts restarts");
	is($node->take_all('target'), 'backlog', 'to its destination');
	$node->query(q{SELECT sb.alter_entity('source', reset => '{forward_to}')});
}

$node->query(<<~'SQL');
	BEGIN;
	SELECT sb.create_topic('late'), sb.create_subscription('late', 's'), sb.send('late', 'x', delay => '10 ms');
	PREPARE TRANSACTION 'create';
	SQL
$one->quit;
$node->restart;
$one = $node->session;
$node->query(q{SELECT sb.peek('target'); SELECT pg_sleep(0.3); COMMIT PREPARED 'create'});
is($node->query(q{SELECT body FROM sb.receive('late/subscriptions/s', 1, '1 min', 'receive_and_delete')}),
	'x', 'the worker serves an entity whose creation was prepared before a restart');

$node->query(<<~'SQL');
	SELECT sb.create_queue('doomed'), sb.send('doomed', 'x', delay => '1 h');
	SELECT sb.create_topic('news');
	SELECT sb.create_subscription('news', name) FROM unnest('{a, b}'::text[]) name;
	SELECT sb.send('news', repeat('x', 5000));
	BEGIN;
	SELECT sb.drop_entity('doomed');
	SELECT sb.receive('news/subscriptions/' || name, mode => 'receive_and_delete') FROM unnest('{a, b}'::text[]) name;
	PREPARE TRANSACTION 'remove';
	SQL
$one->begin_waiting(q{CALL sb.wait('{doomed}', '1 h')});
$node->let_pass('500 ms');
$node->query(q{COMMIT PREPARED 'remove'});
like($one->error, qr/SB001/, 'a prepared drop ends a wait');
ok( $node->eventually(
		'NOT EXISTS (SELECT FROM sb.stored_message UNION ALL SELECT FROM sb.shared_body UNION ALL SELECT FROM sb.dropped_entity)'),
	'and what a prepared transaction left behind is cleaned up');

$one->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->query(q{SELECT sb.send('source', 'old')});
$one->query(q{SELECT sb.alter_entity('source', forward_to => 'target'); SELECT sb.send('source', 'new'); COMMIT});
$node->wait_until(is_empty('source'));
is($node->take_all('target'), 'old,new', 'a send stays behind a backlog that its snapshot cannot see');

$node->query('CREATE DATABASE frozen');
$node->query(q{CREATE EXTENSION sbmsg; SELECT sb.create_queue('q'); VACUUM (FULL, FREEZE) sb.stored_entity}, 'frozen');
my $cached = $node->session('frozen');
$cached->query(q{SELECT sb.send('q', 'x')});
$node->query(q{SELECT sb.alter_entity('q', status => 'disabled'); VACUUM (FULL, FREEZE) sb.stored_entity}, 'frozen');
like($cached->error_of(q{SELECT sb.send('q', 'x')}), qr/SB003/, 'a changed row is not taken for the cached one once both are frozen');
$cached->quit;

$node->query('CREATE DATABASE migrated');
$node->query(<<~'SQL', 'migrated');
	BEGIN;
	CREATE EXTENSION sbmsg;
	SELECT sb.create_topic('t'), sb.create_subscription('t', 's'), sb.send('t', 'x', delay => '10 ms');
	SELECT pg_sleep(0.5);
	COMMIT;
	SQL
ok($node->eventually(q{count(*) = 1 FROM sb.peek('t/subscriptions/s')}, 'migrated'),
	'the worker serves what was scheduled in the transaction that created the extension');

$node->query('CREATE ROLE keeper; CREATE DATABASE kept OWNER keeper');
$node->query('SET ROLE keeper; CREATE SCHEMA sb', 'kept');
like($node->error_of('CREATE EXTENSION sbmsg', 'kept'), qr/42P06/, 'a schema that a lesser role owns is refused');

is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
$one->quit;
$node->stop;
done_testing();
