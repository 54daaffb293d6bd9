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
$consumer->query(q{SET application_name = 'shipping'; SELECT FROM sb.receive('orders')});

my ($health, $stats, $holders, $failures, $redrive, $purge, @untested) = blocks_of('troubleshooting');
is_deeply(\@untested, [], 'every block is tried');
like(on_call($health), qr/^forwards\|"feed" forwards to "gone"/m, 'the broken forward is found');
like(on_call($stats), qr/^active\|1\|1\|0\|0\|4\|0\|/, 'the queue is summed up');
like(on_call($holders), qr/^$pid\|shipping\|1\|/, 'the holder of a lock is named');
like(on_call($failures), qr/^orders\/\$deadletterqueue\|MaxDeliveryCountExceeded\|no such item\|3\|1$/m, 'the error is found');
is(on_call($redrive), "1\n2", 'its messages are redriven');
is(on_call($purge), 1, 'the other dead letter is purged');
is($node->take_all('orders'), '6,1,2,3', 'and the queue flows');

$consumer->begin_waiting(q{CALL sb.wait('{orders}', '1 h')});
like(on_call(join '', blocks_of('monitoring')), qr/^orders\|$pid\|shipping\|/m, 'the page on monitoring finds a waiter');
$node->query(q{SELECT sb.send('orders', 'wake up')});
is($consumer->result, '{orders}', 'which was waiting');
$consumer->quit;

like(on_call(join '', blocks_of('short-lived')), qr/^pong$/m, 'the page on short-lived entities gets its reply');

done_testing();
