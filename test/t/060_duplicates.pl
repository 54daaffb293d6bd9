# Each id is stored once under concurrent senders, and the history survives a
# crash and a restore.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $directory = PostgreSQL::Test::Utils::tempdir();

$node->query(<<'SQL');
CREATE TABLE acknowledged (sequence_number bigint, message_id text, copies int, duplicate boolean);
SELECT sb.create_queue('q', duplicate_window => '1 h');
SQL

# The clients move through the ids together, each in rising order within a
# transaction, which rules out deadlocks.
append_to_file("$directory/send.sql", <<'SQL');
\set n :n + 1
\set id :n * 4 + random(0, 3)
\set luck random(1, 4)
BEGIN;
INSERT INTO acknowledged SELECT * FROM sb.send_batch('q', '{x, y}'::text[], ARRAY[:id, :id + 1]::text[]);
SAVEPOINT s;
INSERT INTO acknowledged SELECT * FROM sb.send_batch('q', '{z}'::text[], ARRAY[:id + 2]::text[]);
\if :luck = 1
	ROLLBACK TO s;
\endif
\if :luck = 2
	ROLLBACK;
\else
	COMMIT;
\endif
SQL
$node->command_checks_all(
	[
		'pgbench', '--no-vacuum', '--random-seed=310', '--client=12',
		'--transactions=200', '--define=n=0', "--file=$directory/send.sql", 'postgres'
	],
	0,
	[qr{processed: 2400/2400}],
	[],
	'every transaction ran');

is($node->query('SELECT count(*) FILTER (WHERE duplicate) > 1000 FROM acknowledged'), 't', 'the ids overlapped');
my $stored = $node->query('SELECT message_id, sequence_number FROM sb.messages ORDER BY 1, 2');
is($stored, $node->query('SELECT DISTINCT message_id, sequence_number FROM acknowledged ORDER BY 1, 2'),
	'every sender was given the number of a stored message with its id');
is($stored, $node->query('SELECT message_id, sequence_number FROM acknowledged WHERE NOT duplicate ORDER BY 1, 2'),
	'one sender of each was told that it came first');
is($node->query('SELECT count(*) - count(DISTINCT message_id) FROM sb.messages'), 0, 'no id is stored twice');
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');

# Batches with the same ids in any order, straight to the queue and through a topic.
$node->query(<<'SQL');
SELECT sb.create_queue('shuffled', duplicate_window => '1 h'), sb.create_topic('spread');
SELECT sb.create_subscription('spread', name, forward_to => 'shuffled') FROM unnest('{left, right}'::text[]) name;
SQL
append_to_file("$directory/shuffle.sql", <<'SQL');
\set n :n + 1
SELECT count(*) FROM sb.send_batch(CASE :client_id % 2 WHEN 0 THEN 'shuffled' ELSE 'spread' END,
	array_fill('x'::text, '{200}'), ARRAY(SELECT :n || '/' || id FROM generate_series(1, 200) id ORDER BY random()));
SQL
$node->command_checks_all(
	[ qw(pgbench --no-vacuum --client=6 --transactions=30 --define=n=0), "--file=$directory/shuffle.sql", 'postgres' ],
	0, [qr{processed: 180/180}], [], 'batches in any order do not deadlock');
is($node->query(q{SELECT count(*), count(DISTINCT message_id) FROM sb.messages WHERE entity = 'shuffled'}),
	'6000|6000', 'and store each id once');
$node->query(q{SELECT sb.purge('shuffled')});

# With the messages gone, only the history can know their ids.
$node->take_all('q');
my $resend = q{SELECT message_id, sb.send('q', 'again', message_id) FROM acknowledged WHERE NOT duplicate ORDER BY 1, 2};

$node->query(q{BEGIN; SELECT sb.send('q', 'prepared', 'prepared'); PREPARE TRANSACTION 'p'});
$node->stop('immediate');
$node->start;
is($node->query($resend), $stored, 'the history survives a crash');
like($node->error_of(q{SET lock_timeout = '10ms'; SELECT sb.send('q', 'early', 'prepared')}),
	qr/55P03/, 'a prepared transaction still holds its id');
$node->query(q{ROLLBACK PREPARED 'p'; SELECT sb.send('q', 'late', 'prepared')});
is($node->take_all('q'), 'late', 'until it ends');

# Each way of moving a message meets an id that a prepared transaction holds.
my $log_offset = -s $node->logfile;
$node->query(<<'SQL');
SELECT sb.create_queue('scheduled', forward_to => 'q'), sb.create_queue('drained');
SELECT sb.create_queue('failing', forward_dead_letters_to => 'q', dead_letter_on_expiry => true);
SELECT sb.create_topic('t'), sb.create_subscription('t', 's');
BEGIN;
SELECT sb.send('q', 'prepared', id) FROM unnest('{scheduled, drained, settled, expired}'::text[]) id;
PREPARE TRANSACTION 'p';
SELECT sb.send('scheduled', 'scheduled', 'scheduled', delay => '10 ms');
SELECT sb.send('drained', 'drained', 'drained'), sb.alter_entity('drained', forward_to => 'q');
SQL
is($node->error_of(<<'SQL'), '', 'neither a settlement nor a receive waits for the id');
SET lock_timeout = '10s';
SELECT sb.send('failing', 'settled', 'settled');
SELECT sb.dead_letter(lock_token) FROM sb.receive('failing');
BEGIN;
SELECT sb.send('failing', 'expired', 'expired', ttl => '1 ms'), pg_sleep(0.002);
SELECT FROM sb.receive('failing');
COMMIT;
SQL
$node->query(q{SELECT sb.send('t', 'other work', delay => '100 ms')});
ok($node->eventually(q{count(*) = 1 FROM sb.peek('t/subscriptions/s')}), 'nor does the worker');
$node->query(q{SELECT sb.drop_entity('t'); ROLLBACK PREPARED 'p'});
ok($node->eventually(q{string_agg(body, ',' ORDER BY body) = 'drained,expired,scheduled,settled' FROM sb.peek('q')}),
	'which makes the moves once the ids are free');
unlike(slurp_file($node->logfile, $log_offset), qr/ERROR/, 'and logs no error');
$node->take_all('q');

# With no worker, the ids that it would delete are still there at the dump.
$node->restart_with('max_worker_processes = 0');
$node->query(<<'SQL');
SELECT sb.create_topic('brief', duplicate_window => '10 ms'), sb.send('brief', 'x', 'stale');
SELECT sb.create_topic('dropped', duplicate_window => '1 h'), sb.send('dropped', 'x', 'orphan'), sb.drop_entity('dropped');
SELECT sb.create_queue('waiting'), sb.send('waiting', 'twin');
CREATE DATABASE restored;
SQL
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$directory/dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--dbname=restored', "$directory/dump" ], 'restore');
is($node->query($resend, 'restored'), $stored, 'the history survives a restore');
is($node->take_all('q', 'restored'), '', 'so nothing is stored again');

my $leftovers = q{string_agg(message_id, ',') FROM sb.accepted_id WHERE message_id IN ('stale', 'orphan')};
is($node->query("SELECT $leftovers", 'restored'), 'stale', "a dropped entity's history is left out");

$node->restart_with('max_worker_processes = 8', 'shared_preload_libraries = sbmsg');
ok($node->eventually("(SELECT $leftovers) IS NULL", $_), "$_: the worker deletes old ids after a restart")
  for qw(postgres restored);

$node->query(q{SELECT sb.alter_entity('waiting', forward_to => 'spread')}, 'restored');
ok($node->eventually(q{count(*) = 2 FROM sb.peek('shuffled')}, 'restored'), 'a generated id is still known for one');

done_testing();
