# Those who wait on a stream, or listen to it, hear of sends to its topic.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Listener;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my ($first, $second, $other) = map { $node->session } 1 .. 3;
my ($s, $odd) = map { "t/subscriptions/$_" } qw(s odd);

sub receive { return "SELECT body FROM sb.receive('$_[0]', 10, wait => '1 h', mode => 'receive_and_delete')" }
sub send_number { return "SELECT FROM sb.send('t', '$_[0]', properties => '{\"n\": $_[0]}')" }

$node->query(q{SELECT sb.create_topic('t'), sb.create_subscription('t', 's', stream => true),
	sb.create_subscription('t', 'odd', stream => true, filter => 'n % 2 = 1')});

$first->begin_waiting(receive($s));
$second->begin_waiting("CALL sb.wait('{$odd}', '1 h')");
is($node->query(q{SELECT string_agg(waiters::text, ',' ORDER BY entity) FROM sb.stats}), '0,1,1', 'waiters show on their streams');
$node->query(send_number(1));
is($first->result . $second->result, "1{$odd}", 'one send wakes the waiters of every stream');

$other->query("BEGIN; SELECT FROM sb.receive('$odd', mode => 'receive_and_delete')");
$first->begin_waiting(receive($odd));
$other->query('ROLLBACK');
is($first->result, 1, "a reader's rollback wakes the next");

$first->begin_waiting(receive($odd));
$node->query(send_number(2) . "; SELECT FROM sb.purge('$s')");
ok($node->eventually('count(*) = 0 FROM sb.published_message'), 'what a waiter does not select is trimmed while it sleeps');
is($node->query("SELECT backend_xid IS NULL FROM pg_stat_activity WHERE pid = " . $first->pid), 't', 'and it holds no position');

$node->query('BEGIN; ' . send_number(3) . "; PREPARE TRANSACTION 'p'");
$node->query("COMMIT PREPARED 'p'");
is($first->result, 3, 'a prepared send ends a wait');

$first->begin_waiting(receive($odd));
$node->query("SELECT sb.alter_entity('$odd', paused => true)");
$node->query(send_number(5));
ok($node->eventually("wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = " . $first->pid), 'a pause keeps a waiter asleep');
$node->query("SELECT sb.alter_entity('$odd', paused => false)");
is($first->result, 5, 'until it ends');

$first->begin_waiting(receive($odd));
$node->query("SELECT sb.seek('$odd', '-infinity')");
is($first->result, "3\n5", 'a seek wakes a waiter');
$node->take_all($s);

my $listener = Sbmsg::Listener->new($node);
$listener->query("SELECT sb.listen('$odd')");
$node->query(send_number(6));
ok($listener->is_silent_about($odd), 'a listener hears nothing of what its rules pass by');
for my $number (7, 9)
{
	$node->query(send_number($number));
	ok($listener->hears_of($odd), "it hears of message $number");
	is($node->take_all($odd), $number, 'which is there');
	$listener->forget;
}

$node->query('BEGIN; ' . send_number(11) . "; PREPARE TRANSACTION 'p'");
$node->query(send_number(13));
is($node->take_all($odd), 13, 'a read passes a prepared send');
$listener->forget;
$node->query("COMMIT PREPARED 'p'");
ok($listener->hears_of($odd), 'whose commit is heard of all the same');

$_->quit for $first, $second, $other, $listener;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
