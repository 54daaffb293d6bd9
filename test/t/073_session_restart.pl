# Sessions across restarts and dumps, with and without the worker.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Listener;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');

# Each session's id names its condition.
sub create_sessions
{
	$node->query(<<~'SQL');
		SELECT sb.drop_entity('q', if_exists => true);
		DROP TABLE IF EXISTS held, leased;
		SELECT sb.create_queue('q', requires_session => true, lock_duration => '1 h');
		SELECT sb.send('q', id || n, session_id => id)
		FROM generate_series(1, 2) n, unnest('{free, held, lapsed, delayed}'::text[]) id ORDER BY n;
		CREATE TABLE held AS
		SELECT id, session_token FROM unnest('{held, lapsed, delayed, empty}'::text[]) id, sb.accept_session('q', id);
		CREATE TABLE leased AS SELECT id, lock_token FROM held, sb.receive('q', session_token => session_token);
		SELECT sb.set_session_state(session_token, id::bytea) FROM held;
		SELECT sb.abandon(lock_token, delay => '1 h') FROM leased WHERE id = 'delayed';
		SELECT sb.close_session(session_token) FROM held WHERE id IN ('delayed', 'empty');
		SELECT pg_sleep_until(sb.renew_session(session_token, '10 ms')) FROM held WHERE id = 'lapsed';
		SQL
	return;
}

my $take_next = q{
	SELECT encode(sb.get_session_state(session_token), 'escape'), string_agg(body || ':' || delivery_count, ' ')
	FROM sb.accept_session('q', wait => '1 min'), sb.receive('q', 9, '1 min', session_token => session_token)
	GROUP BY session_token;};

sub check_sessions
{
	my ($name, $database) = @_;
	my $query = sub { $node->query($_[0], $database) };

	return subtest $name => sub {
		is($query->($take_next), '|free1:1 free2:1', 'a free session is offered');
		is($query->($take_next), 'lapsed|lapsed1:2 lapsed2:1', 'then a lapsed one, with its state and counts');
		is($query->(q{SELECT session_id FROM sb.accept_session('q')}), '', 'but not a held or delayed one');
		like($node->error_of(q{SELECT sb.accept_session('q', 'held')}, $database), qr/SB006/, 'a lock still holds');
		is( $query->(
				q{SELECT body FROM held, sb.receive('q', 9, session_token => session_token) WHERE id = 'held';
				  SELECT count(sb.complete(lock_token)) FROM leased WHERE id = 'held';
				  SELECT count(sb.close_session(session_token)) FROM held WHERE id = 'held'}),
			"held2\n1\n1",
			'and its tokens work');
		is($query->($take_next), 'held|held2:1', 'it can be handed on');
		is( $query->(q{SELECT encode(sb.get_session_state(session_token), 'escape') FROM sb.accept_session('q', 'empty')}),
			'empty', 'a state needs no messages');
		is($query->('SELECT sb.audit()'), 0, 'the audit repaired nothing');
	};
}

create_sessions();
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->query('CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--jobs=2', '--dbname=restored', $dump ], 'restore');
check_sessions('after a restore', 'restored');
$node->restart;
check_sessions('after a restart');

create_sessions();
$node->query('VACUUM FULL sb.stored_message; REINDEX TABLE CONCURRENTLY sb.stored_message');
check_sessions('after a rewrite');

# Notifications
my $listener = Sbmsg::Listener->new($node);

$node->query(
	q{SELECT sb.create_queue(name, requires_session => true) FROM unnest('{sent, closed, lapsed, backlog}'::text[]) name;
	  CREATE TABLE listened AS SELECT name, session_token FROM unnest('{closed, lapsed}'::text[]) name, sb.accept_session(name, 'a');
	  SELECT sb.send(name, 'm', session_id => 'a') FROM unnest('{closed, lapsed, backlog}'::text[]) name});
$listener->query(q{SELECT sb.listen(name) FROM unnest('{sent, closed, lapsed}'::text[]) name; SELECT sb.listen('backlog')});
ok($listener->hears_of('backlog'), 'a listener hears of a session that was already waiting');
is_deeply([ grep { $listener->heard_of($_) } qw(sent closed lapsed) ], [], 'but not of those that are held');
$node->query(
	q{SELECT sb.send('sent', 'm', session_id => 'a');
	  SELECT sb.close_session(session_token) FROM listened WHERE name = 'closed';
	  SELECT sb.renew_session(session_token, '10 ms') FROM listened WHERE name = 'lapsed'});
ok($listener->hears_of($_), "and of one that is $_") for qw(sent closed lapsed);
$listener->quit;

# A crash, with a send and a consumer prepared, and no worker afterwards
create_sessions();
$node->query(
	q{SELECT sb.create_queue('p', requires_session => true), sb.send('p', 'm', session_id => 'taken');
	  BEGIN; SELECT sb.receive('p', session_token => session_token) FROM sb.accept_session('p'); PREPARE TRANSACTION 'consumer';
	  SELECT session_token FROM sb.accept_session('p', 'late') \gset
	  BEGIN; SELECT sb.send('p', 'm', session_id => 'late'); PREPARE TRANSACTION 'sender';
	  SELECT sb.close_session(:'session_token')});
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->stop('immediate');
$node->start;
check_sessions('after a crash');

my $accept_prepared = q{SELECT session_id FROM sb.accept_session('p');};
is($node->query($accept_prepared), '', 'prepared transactions keep their sessions out of reach');
is($node->query("COMMIT PREPARED 'sender'; $accept_prepared ROLLBACK PREPARED 'consumer'; $accept_prepared"),
	"late\ntaken", 'until they end');

$node->query(
	q{SELECT sb.create_queue('alone', requires_session => true, max_delivery_count => 1);
	  SELECT sb.send('alone', 'spent', session_id => 'a');
	  SELECT session_token FROM sb.accept_session('alone') \gset
	  SELECT sb.receive('alone', session_token => :'session_token');
	  SELECT sb.send('alone', 'expired', session_id => 'b', ttl => '10 ms');
	  SELECT sb.send('alone', 'scheduled', session_id => 'c', delay => '10 ms');
	  SELECT pg_sleep_until(sb.renew_session(:'session_token', '10 ms'))});
is($node->take_all('alone/$deadletterqueue'), 'spent', 'without a worker, a last delivery that lapses is dead-lettered');
is( $node->query(
		q{SELECT body, sb.close_session(session_token)
		  FROM sb.accept_session('alone'), sb.receive('alone', mode => 'receive_and_delete', session_token => session_token)}),
	'scheduled|',
	'an accept passes what has expired, and finds what is due');
is( $node->query(q{SELECT count(*) FROM sb.stored_message JOIN sb.stored_entity ON id = mailbox / 8 WHERE path = 'alone'}),
	0, 'and the empty sessions leave no row');

done_testing();
