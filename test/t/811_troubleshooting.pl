# The manual's SQL finds and mends a stuck queue.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');

sub blocks_of
{
	my ($page) = @_;
	return slurp_file("docs/$page.md") =~ /^```sql\n(.*?)^```/msg;
}

sub on_call
{
	my ($sql) = @_;
	return $node->query("SET ROLE on_call; $sql");
}

$node->query(
	q{CREATE ROLE on_call IN ROLE pg_monitor; ALTER DATABASE postgres OWNER TO on_call;
	  SELECT sb.create_queue('orders', max_delivery_count => 1, lock_duration => '1 h');
	  SELECT sb.send('orders', n) FROM generate_series(1, 6) n;
	  SELECT sb.abandon(lock_token, error => 'no such item') FROM sb.receive('orders', 3);
	  SELECT sb.dead_letter(lock_token, 'Garbled') FROM sb.receive('orders');
	  SELECT sb.create_queue('gone'), sb.create_queue('feed', forward_to => 'gone'), sb.drop_entity('gone')});
my $consumer = $node->session;
my $pid = $consumer->pid;
$consumer->query(
	q{SET application_name = 'shipping'; SELECT FROM sb.receive('orders');
	  SELECT sb.create_queue('orders-eu'), sb.alter_entity('orders', max_delivery_count => 2);
	  SELECT sb.abandon(lock_token, delay => '1 h') FROM sb.receive('orders');

	  SELECT sb.create_topic('events', duplicate_window => '1 h');
	  SELECT sb.create_subscription('events', 'shipping'), sb.create_subscription('events', 'billing');
	  SELECT sb.send('events', '{"item": "tae", "n": 2}', message_id => 'order-17');
	  SELECT sb.dead_letter(lock_token) FROM sb.receive('events/subscriptions/shipping');

	  SELECT sb.create_queue('carts', requires_session => true, lock_duration => '12 h');
	  SELECT sb.send(entity => 'carts', body => id || n, session_id => id) FROM unnest('{alice, bob}'::text[]) id, generate_series(1, 2) n ORDER BY n;
	  SELECT sb.set_session_state(session_token, 'paying'), sb.receive('carts', session_token => session_token) FROM sb.accept_session('carts', 'alice');
	  SELECT sb.abandon(m.lock_token, delay => '1 h'), sb.close_session(s.session_token)
	  FROM sb.accept_session('carts', 'bob') s, sb.receive('carts', session_token => s.session_token) m});

my ($health, $stats, $failures, $mend, $sessions, $free, $set_aside, $holders, $unlock, $retry, $redrive, $move, $purge, @untested) =
  blocks_of('troubleshooting');
is_deeply(\@untested, [], 'every block is tried');
like(on_call($health), qr/^forwards\|"feed" forwards to "gone"/m, 'the broken forward is found');
like(on_call($stats), qr/^active\|f\|0\|1\|1\|0\|4\|0\|/, 'the queue is summed up');
like(on_call($failures), qr/^orders\/\$deadletterqueue\|MaxDeliveryCountExceeded\|no such item\|3\|\d/m, 'the error is found');

is(on_call($mend), '|1', 'one dead letter is mended');
is($node->take_all('events/subscriptions/shipping'), '{"n": 2, "item": "tea"}', 'its subscription gets the corrected copy');
is($node->take_all('events/subscriptions/billing'), '{"item": "tae", "n": 2}', 'and the other nothing new');

my $next_session = q{SELECT string_agg(m.body || ':' || m.delivery_count, ' ')
	FROM sb.accept_session('carts', wait => '1 min') s, sb.receive('carts', 10, session_token => s.session_token) m};
like(on_call($sessions), qr/^alice\|2\|shipping\|\d[^|]+\|paying$/m, 'the holder of a session is named');
is(on_call($free), 1, 'its lock is broken');
is($node->query($next_session), 'alice1:1 alice2:1', 'and the next holder starts from the top');
is(on_call($set_aside), 1, 'a message that holds its session back is set aside');
is($node->query($next_session), 'bob2:1', 'and the rest goes on');

like(on_call($holders), qr/^shipping\|$pid\|1\|/, 'the holder of a lock is named');
is(on_call($unlock), 1, 'that lock is broken');
is(on_call($retry), 1, 'a retry is brought forward');
is(on_call($redrive), "1\n2", 'the dead letters with that error are redriven');
is(on_call($move), 5, 'the queue is moved');
is(on_call($purge), 1, 'the other dead letter is purged');
is($node->take_all('orders-eu'), '5,6,1,2,3', 'and the messages flow');

$consumer->begin_waiting(q{CALL sb.wait('{orders}', '1 h')});
like(on_call(join '', blocks_of('monitoring')), qr/^orders\|$pid\|shipping\|/m, 'the page on monitoring finds a waiter');
$node->query(q{SELECT sb.send('orders', 'wake up')});
is($consumer->result, '{orders}', 'which was waiting');
$consumer->quit;

like(on_call(join '', blocks_of('short-lived')), qr/^pong$/m, 'the page on short-lived entities gets its reply');

done_testing();
