# Senders under a quota never count a backlog, and the worker counts one in slices.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting buffers stays_flat);
use Test::More;

my $node = start_for_counting();
my @sizes = (400, 4000, 40_000);

# Each message is 33 bytes, with its generated id.
sub fill
{
	my ($entity, $count) = @_;
	return $node->query("SELECT count(*) FROM sb.send_batch('$entity', array_fill('m'::text, ARRAY[$count]))");
}

sub queue_with_room_for_one
{
	my ($name, $count) = @_;

	$node->query("SELECT sb.create_queue('$name', max_size_bytes => 33 * ($count + 1))");
	fill($name, $count);
	return;
}

# Returns whether there is room, and leaves it there.
$node->query(<<~'SQL');
	CREATE FUNCTION has_room(entity text, messages int DEFAULT 1) RETURNS boolean LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM sb.send_batch(entity, array_fill('m'::text, ARRAY[messages]));
		RAISE query_canceled;
	EXCEPTION
		WHEN query_canceled THEN RETURN true;
		WHEN SQLSTATE 'SB009' THEN RETURN false;
	END $$
	SQL

queue_with_room_for_one("q$_", $_) for @sizes;
queue_with_room_for_one($_, 9000) for qw(alone busy prepared);
$node->query(
	q{SELECT sb.create_topic('t', max_size_bytes => 33 * 3 * 4000 + 33);
	  SELECT sb.create_subscription('t', name) FROM unnest('{a,b,c}'::text[]) name});
fill('t', 4000);

my $clock = Sbmsg::Clock->new($node);
my $sender = $clock->session;

sub room
{
	my ($entity) = @_;
	return $sender->query("SELECT has_room('$entity', 1), has_room('$entity', 2)");
}

sub check_sender_cost
{
	my ($when, $messages) = @_;
	return stays_flat("a send $when", 4000, sub { buffers($sender, "SELECT has_room('q$_[0]', $messages)") });
}

sub let_worker_finish
{
	$clock->advance(1) for 1 .. 30;
	return;
}

check_sender_cost('that is refused', 2);
$sender->query('SELECT sb.audit()');
check_sender_cost('after an audit', 1);
is(room('q40000'), 't|f', 'the size stands while it is in doubt');

$clock->quit;
$node->append_conf('postgresql.conf', 'max_prepared_transactions = 1');
$node->restart;
$clock = Sbmsg::Clock->new($node);
$sender = $clock->session;
check_sender_cost('after a restart', 1);
is(room('q400'), 't|f', 'a sender counts a small queue itself');
is(room('q40000'), 't|t', 'and lets a large one take messages until it has been counted');

room('alone');
$clock->set_forward(1);
room('alone') for 1 .. 3;
is(room('alone'), 't|f', 'without a worker, senders count it a slice at a time');

# The count has passed the front when these commit, and has yet to reach the back.
room('busy');
$clock->set_forward(1);
$sender->query(q{SELECT has_room('busy')});
$sender->query(q{SELECT FROM sb.receive('busy', 100, mode => 'receive_and_delete')});
$sender->query(q{SELECT FROM sb.send_batch('busy', array_fill('m'::text, ARRAY[100]))});

let_worker_finish();
is(room('q40000'), 't|f', 'the worker counts a large queue exactly');
is(room('busy'), 't|f', 'also beside receives and sends');
is(room('t'), 't|f', 'and a topic with its subscriptions');

$sender->query(q{SELECT sb.drop_entity('t/subscriptions/b')});
room('t');
let_worker_finish();
is($sender->query(q{SELECT has_room('t', 2001), has_room('t', 2002)}), 't|f', 'a dropped subscription frees its room');

$sender->query(q{BEGIN; SELECT FROM sb.receive('prepared', mode => 'receive_and_delete'); PREPARE TRANSACTION 'p'});
$sender->query(q{COMMIT PREPARED 'p'});
room('prepared');
let_worker_finish();
is($sender->query(q{SELECT has_room('prepared', 2), has_room('prepared', 3)}), 't|f', 'and so does a prepared receive');

my $stats = q{SELECT active, locked, is_exact FROM sb.stats WHERE entity = 'q40000'};
$sender->query($stats);
$sender->query(q{SELECT FROM sb.receive('q40000', 7, lock_duration => '1 min')});
$clock->set_forward(2);
is($sender->query($stats), '39993|7|f', 'sb.stats estimates a large queue');
let_worker_finish();
is($sender->query($stats), '40000|0|t', 'until the worker has counted it in slices');

# These move from behind the worker's position to ahead of it.
$sender->query(q{SELECT FROM sb.receive('q40000')});
$clock->set_forward(60);
$sender->query($stats);
$clock->advance(0);
$sender->query(q{SELECT count(sb.dead_letter(lock_token)) FROM sb.receive('q40000', 3000)});
let_worker_finish();
is($sender->query(q{SELECT active + locked, dead_lettered FROM sb.stats WHERE entity = 'q40000'}),
	'37000|3000', 'messages that move during a count are not counted twice');

$clock->quit;
done_testing();
