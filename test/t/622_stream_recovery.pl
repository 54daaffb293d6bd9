# A position that has passed open senders means the same after a crash and in a dump, and readers
# who race each other get every message once.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $directory = PostgreSQL::Test::Utils::tempdir();
my $stream = 't/subscriptions/s';
my ($open, $slow) = map { $node->session } 1 .. 2;

$node->query(q{SELECT sb.create_topic('t'), sb.create_subscription('t', 's', stream => true)});
$open->query(q{BEGIN; SELECT sb.send('t', 'never committed')});
$slow->query(q{BEGIN; SELECT sb.send('t', 'slow')});
$node->query(q{BEGIN; SELECT sb.send('t', 'prepared'); PREPARE TRANSACTION 'p'; SELECT sb.send('t', 'quick')});
is($node->take_all($stream), 'quick', 'a read passes three senders');
$slow->query('COMMIT');

$node->command_ok([ 'pg_dump', "--file=$directory/dump", 'postgres' ], 'dump');
$node->query('CREATE DATABASE restored');
$node->query(slurp_file("$directory/dump"), 'restored');
$node->query(q{SELECT sb.send('t', 'new')}, 'restored');
is($node->take_all($stream, 'restored'), 'slow,new', 'a restored stream gets the one that had committed');

$node->stop('immediate');
$_->kill_client for $open, $slow;
$node->start;
$node->query(q{SELECT sb.send('t', 'new')});
is($node->take_all($stream), 'slow,new', 'so does one after a crash');
ok($node->eventually('count(*) = 0 FROM sb.published_message'), 'the worker trims past the prepared one');
$node->query(q{COMMIT PREPARED 'p'});
is($node->take_all($stream), 'prepared', 'which still arrives');
ok($node->eventually('count(*) = 0 FROM sb.published_message'), 'and is trimmed in its turn');

# The prepared row expires first, and so many follow it that the worker needs several tasks to pass them.
$node->query(
	q{SELECT sb.create_topic('brief'), sb.create_subscription('brief', 's', stream => true), sb.send('brief', 'unread');
	  BEGIN; SELECT sb.send('brief', 'prepared', ttl => '1 ms'); PREPARE TRANSACTION 'p';
	  SELECT count(*) FROM sb.send_batch('brief', array_fill('m'::text, '{4000}'), ttl => '1 ms')});
$node->wait_until('count(*) = 1 FROM sb.published_message');
$node->query(q{COMMIT PREPARED 'p'});
ok($node->eventually('count(*) = 1 FROM sb.published_message'), 'a long pass of expiry comes back for a prepared row');
$node->query(q{SELECT sb.drop_entity('brief')});

# Among 61 topics with consecutive ids, one is in the same group of locks as any other topic.
$node->query(
	q{SELECT count(sb.create_topic('many' || n)) FROM generate_series(1, 61) n;
	  SELECT count(sb.create_subscription('many' || n, 's', stream => true)) FROM generate_series(1, 61) n});
$node->query("BEGIN; SELECT sb.seek('$stream', 'infinity'); PREPARE TRANSACTION 'p'");
$node->query(q{SELECT sb.send('many' || n, 'm'), sb.purge('many' || n) FROM generate_series(1, 61) n});
ok($node->eventually('count(*) = 0 FROM sb.published_message'), 'a prepared seek keeps no other topic from being trimmed');
$node->query(q{COMMIT PREPARED 'p'});

# Each client sends and reads by turns, and often lingers or rolls back.
$node->query(
	q{CREATE SEQUENCE numbers;
	  CREATE TABLE sent (n bigint);
	  CREATE TABLE got (stream integer, n bigint);
	  SELECT sb.create_topic('race'), sb.create_subscription('race', '1', stream => true);
	  SELECT sb.create_subscription('race', '2', stream => true, filter => 'n % 3 = 0');
	  CREATE FUNCTION take(stream integer, count integer) RETURNS void LANGUAGE sql AS $$
	      INSERT INTO got
	      SELECT stream, body::bigint FROM sb.receive('race/subscriptions/' || stream, count, mode => 'receive_and_delete')
	  $$;
	  CREATE FUNCTION send() RETURNS void LANGUAGE sql AS $$
	      WITH new AS (INSERT INTO sent SELECT nextval('numbers') RETURNING n)
	      SELECT FROM new, sb.send('race', n::text, properties => jsonb_build_object('n', n))
	  $$});
append_to_file("$directory/race.sql", <<'SQL');
\set fate random(1, 10)
\set stream random(1, 2)
\set count random(1, 12)
BEGIN;
SELECT send();
SAVEPOINT s;
SELECT send(), pg_sleep(random() / 1000);
\if :fate = 1
ROLLBACK TO s;
\endif
SELECT send();
\if :fate = 2
ROLLBACK;
\else
COMMIT;
\endif
BEGIN;
SELECT take(:stream, :count);
\if :fate = 3
ROLLBACK;
\else
COMMIT;
\endif
SQL
$node->command_ok([ 'pgbench', '--no-vacuum', '--client=6', '--jobs=2', '--transactions=' . short_or_long(200, 20000),
	"--file=$directory/race.sql", 'postgres' ], 'clients race');
$node->query('SELECT take(s, 10000) FROM generate_series(1, 2) s, generate_series(1, 40)');
is( $node->query(
		q{WITH expected AS (SELECT 1, n FROM sent UNION ALL SELECT 2, n FROM sent WHERE n % 3 = 0)
		  SELECT (SELECT count(*) > 1000 FROM got),
		         (SELECT count(*) FROM (TABLE expected EXCEPT ALL TABLE got) lost),
		         (SELECT count(*) FROM (TABLE got EXCEPT ALL TABLE expected) doubled)}),
	't|0|0', 'no message is lost or doubled');
ok($node->eventually('count(*) = 0 FROM sb.published_message'), 'and all are trimmed');
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
