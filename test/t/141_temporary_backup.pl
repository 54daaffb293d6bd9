# A dump leaves out what belongs to connections, and a standby drops it when promoted.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my $owner = $node->session;

# All that must stay out of the dump has "fleeting" in it.
$owner->query(<<'SQL');
CREATE ROLE fleeting_role;
CREATE FUNCTION large(word text) RETURNS text
RETURN (SELECT word || string_agg(md5(n::text), '') FROM generate_series(1, 2000) n);

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 'unshared', shared => false, filter => 'kept = 1');
SELECT sb.create_subscription('t', 'fleeting-shared', durable => false, filter => $$sys.Label = 'fleeting' OR kept = 1$$);
SELECT sb.create_subscription('t', 'fleeting-own', durable => false, shared => false);
SELECT sb.send('t', large('kept'), properties => '{"kept": 1}'), sb.send('t', large('fleeting'), subject => 'fleeting');

SELECT sb.create_topic('fleeting-topic', temporary => true);
SELECT sb.create_subscription('fleeting-topic', name, action => $$SET a = 'fleeting'$$) FROM unnest('{a, b}'::text[]) name;
SELECT sb.send('fleeting-topic', large('fleeting')), sb.send('fleeting-topic', 'fleeting', delay => '1 h');
SELECT sb.dead_letter(lock_token) FROM sb.receive('fleeting-topic/subscriptions/a');

SELECT sb.create_queue('fleeting-queue', temporary => true, duplicate_window => '1 h', requires_session => true);
SELECT sb.send('fleeting-queue', 'fleeting', message_id => 'fleeting', session_id => 'fleeting');
SELECT sb.set_session_state(session_token, 'state') FROM sb.accept_session('fleeting-queue');
SELECT sb.grant('listen', 'fleeting_role', entity) FROM sb.entities WHERE entity LIKE '%fleeting%';
SQL
is($node->query('SELECT count(*) FROM sb.shared_body'), 3, 'the source has shared bodies');

$node->command_ok([ 'pg_dump', "--file=$dump", 'postgres' ], 'dump');
unlike(slurp_file($dump), qr/fleeting/, 'it has no entity, rule, grant, message, body, id or session of theirs');
$node->query('CREATE DATABASE restored');
$node->command_ok([ 'psql', '--no-psqlrc', '--set=ON_ERROR_STOP=1', "--file=$dump", 'restored' ], 'restore');
is($node->query(q{SELECT body = large('kept') FROM sb.receive('t/subscriptions/unshared', 10)}, 'restored'),
	't', 'a durable subscription keeps the body that it shared with them, and has no consumer');

my $standby = $node->start_standby('standby');
is($standby->query(q{SELECT count(*) FROM sb.entities WHERE entity LIKE '%fleeting%'}), 6, 'a standby shows them');
$standby->promote;
like($standby->error_of(q{SELECT sb.send('fleeting-topic', 'm')}), qr/SB001/, 'until it is promoted');
ok($standby->eventually(q{count(*) = 2 FROM sb.stored_entity}), 'and drops them');

$owner->quit;
done_testing();
