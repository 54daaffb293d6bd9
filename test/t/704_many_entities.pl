# One transaction can make, use or drop 20,000 entities on default settings.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Test::More;

my $count = short_or_long(20_000, 100_000);
my $node = Sbmsg::Node->start_new('main', 'max_connections = 100', 'max_prepared_transactions = 0');
my $session = $node->session;
my $locks = 'SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()';

is( $session->query(
		q{SELECT string_agg(setting, ' ') FROM pg_settings WHERE setting <> boot_val
		  AND name IN ('max_locks_per_transaction', 'max_connections', 'max_prepared_transactions')}),
	'',
	'the lock table has its default size');

# Of every ten entities, five are queues, one is a topic and four are its subscriptions.
my $topics = $count / 10;
my $create = qq{
	SELECT FROM (SELECT count(sb.create_queue('q' || n, dead_letter_on_expiry => true))
	             FROM generate_series(1, $topics * 5) n) queues;
	SELECT FROM (SELECT count(sb.create_topic('t' || n, duplicate_window => '1 h'))
	             FROM generate_series(1, $topics) n) topics;
	SELECT FROM (SELECT count(sb.create_subscription('t' || n, 's' || s, filter => 's = ' || s, dead_letter_on_expiry => true))
	             FROM generate_series(1, $topics) n, generate_series(1, 4) s) subscriptions};

is($session->query("BEGIN; $create; SELECT count(*) FROM sb.entities"), $count, "$count entities are made in one transaction");
is( $session->query(
		q{SELECT count(sb.send(entity, entity, properties => '{"s": 2}', ttl => '1 ms'))
		  FROM sb.entities WHERE kind <> 'subscription'}),
	$topics * 6,
	'which sends to them all');
cmp_ok($session->query($locks), '<', 50, 'and holds a few locks');
$session->query('COMMIT');

ok($node->eventually("count(*) = $topics * 6 FROM sb.stored_message WHERE dead_letter_reason IS NOT NULL"),
	'the worker serves every one');
is( $session->query(
		q{SELECT count(*) FROM sb.entities e, sb.receive(e.entity || '/$deadletterqueue') m, sb.complete(m.lock_token)
		  WHERE kind <> 'topic' AND m.body = split_part(e.entity, '/', 1)}),
	$topics * 6,
	'one transaction receives from them all');
is($session->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');

$session->query(q{BEGIN; SELECT count(sb.drop_entity(entity)) FROM sb.entities WHERE kind <> 'subscription'});
cmp_ok($session->query($locks), '<', 50, 'one drops them all, with a few locks');
$session->query('COMMIT');
ok($node->eventually('NOT EXISTS (TABLE sb.dropped_entity) AND NOT EXISTS (TABLE sb.entities)'), 'and the worker clears up');

$session->query(
	qq{SELECT sb.create_topic('wide');
	   SELECT count(sb.create_subscription('wide', 's' || n)) FROM generate_series(1, $count) n});
is($session->query(q{SELECT copies FROM sb.send_batch('wide', '{m}'::text[])}), $count, 'they can all subscribe to one topic');

$session->quit;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
