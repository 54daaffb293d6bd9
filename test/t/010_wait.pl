# CALL sb.wait() and receive(wait): what they hold, and what wakes them.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

# Without a worker, nothing makes up for a wake-up that is not sent.
my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');
my $other = $node->session;
my $waiter = new_waiter();

# A wait looks once more as it times out, which would hide a missed wake-up.
# So the waits here are long, and it is an error for one to last.
sub new_waiter
{
	my $session = $node->session;
	$session->query(q{SET statement_timeout = '30 s'});
	return $session;
}

sub new_queue
{
	$other->query(q{SELECT sb.drop_entity('q', if_exists => true); SELECT sb.create_queue('q')});
	return;
}

sub is_asleep
{
	my ($session) = @_;
	return $node->query('SELECT state, wait_event_type FROM pg_stat_activity WHERE pid = ' . $session->pid) eq
	  'active|Extension';
}

my $call = q{CALL sb.wait('{q}', '1 h')};
my $receive = q{SELECT body FROM sb.receive('q', wait => '1 h')};
my $send = q{SELECT sb.send('q', 'm')};
my $lock = q{SELECT lock_token FROM sb.receive('q') \gset} . "\n";
my $short_lock = q{SELECT FROM sb.receive('q', lock_duration => '200 ms')};
my $back_off = q{SELECT sb.alter_entity('q', retry_delay => '100 ms')};

# Each has a name, what comes before the wait, what ends it, and any clean-up.
my @events = (
	[ 'a commit', '', $send ],
	[ 'the commit of an earlier send', "BEGIN; $send", 'COMMIT' ],
	[ 'a rollback', "$send; BEGIN; $lock", 'ROLLBACK' ],
	[ 'a rollback to a savepoint', "$send; BEGIN; SAVEPOINT s; $lock", 'ROLLBACK TO s', 'COMMIT' ],
	[ 'an abandon', "$send; $lock", q{SELECT sb.abandon(:'lock_token')} ],
	[ 'the end of a retry delay', "$send; $lock", q{SELECT sb.abandon(:'lock_token', delay => '50 ms')} ],
	[ 'the lapse of a first lock', "$send; BEGIN; $short_lock", 'COMMIT' ],
	[ 'a lapse and its retry delay', "$back_off; $send; BEGIN; $short_lock", 'COMMIT' ],
	[ 'the lapse of a prepared lock', "$send; BEGIN; $short_lock; PREPARE TRANSACTION 'p'", q{COMMIT PREPARED 'p'} ],
	[ 'the lapse of a renewed lock', "$send; $lock", q{SELECT sb.renew_lock(:'lock_token', '50 ms')} ],
	[ 'a schedule', '', q{SELECT sb.send('q', 'm', delay => '50 ms')} ],
	[ 'COMMIT PREPARED', "BEGIN; $send; PREPARE TRANSACTION 'p'", q{COMMIT PREPARED 'p'} ],
	[ 'a send prepared meanwhile', '', "BEGIN; $send; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'" ],
	[ 'ROLLBACK PREPARED', "$send; BEGIN; $lock PREPARE TRANSACTION 'p'", q{ROLLBACK PREPARED 'p'} ]);

for my $form ([ 'sb.wait', $call, '{q}' ], [ 'sb.receive', $receive, 'm' ])
{
	my ($name, $wait, $expected) = @$form;

	for my $event (@events)
	{
		my ($cause, $before, $trigger, $after) = @$event;

		new_queue();
		$other->query($before);
		$waiter->begin_waiting($wait);
		$other->query($trigger);
		is($waiter->result, $expected, "$name is woken by $cause");
		$other->query($after // '');
	}

	new_queue();
	my $doomed = $node->session;
	$doomed->query("$send; BEGIN; $lock");
	$waiter->begin_waiting($wait);
	$doomed->quit;
	is($waiter->result, $expected, "$name is woken when a receiver disconnects");

	for my $case (
		[ 'a drop', q{sb.drop_entity('q')}, 'SB001' ],
		[ 'disabling', q{sb.alter_entity('q', status => 'receive_disabled')}, 'SB003' ],
		[ 'a cancel', 'pg_cancel_backend(' . $waiter->pid . ')', '57014: .* user request' ])
	{
		new_queue();
		$waiter->begin_waiting($wait);
		$other->query("SELECT $case->[1]");
		like($waiter->error, qr/ERROR:  $case->[2]/, "$name is ended by $case->[0]");
	}
	like(
		$node->error_of("SET statement_timeout = '100 ms'; $wait"),
		qr/57014: .* statement timeout/,
		"$name is ended by statement_timeout");
}

new_queue();
is($node->query(q{CALL sb.wait('{q}', '20 ms')}), '{}', 'sb.wait times out with no paths');
is($node->query(q{SELECT count(*) FROM sb.receive('q', wait => '20 ms')}), 0, 'sb.receive times out with no rows');
like($node->error_of("BEGIN; $call"), qr/25001.*HINT/s, 'sb.wait is refused in a transaction block');
like($node->error_of("BEGIN ISOLATION LEVEL REPEATABLE READ; $receive"),
	qr/ERROR: .*READ COMMITTED/si, 'sb.receive waits only in READ COMMITTED');

$node->query(q{CREATE TABLE work (n int); SELECT sb.send('q', 'already there')});
like(
	$node->error_of(
		q{DO $$ DECLARE paths text[]; BEGIN
		      INSERT INTO work VALUES (1); CALL sb.wait('{q}', '1 h', ready => paths); RAISE 'afterwards';
		  END $$}),
	qr/afterwards/, 'a procedure fails after a wait that did not have to sleep');
is($node->query('TABLE work'), 1, 'and its earlier work has been committed all the same');
new_queue();

my $pid = $waiter->pid;
$other->query(q{SELECT sb.create_queue('r')});
$waiter->begin_waiting(q{CALL sb.wait('{q, r, R/$DeadLetterQueue}', '1 h')});
is($node->query("SELECT backend_xid, backend_xmin FROM pg_stat_activity WHERE pid = $pid"),
	'|', 'sb.wait holds neither an xid nor an xmin');
is($node->query("SELECT locktype FROM pg_locks WHERE pid = $pid AND locktype <> 'virtualxid'"), '', 'nor a lock');
$other->query(q{BEGIN; SELECT sb.send('r', 'm'); SELECT sb.dead_letter(lock_token) FROM sb.receive('r'); COMMIT});
is($waiter->result, '{r/$deadletterqueue}', 'it returns only the paths that are ready');

# The waiter has slept longest, and must not use up a wake-up after it has gone.
my $second = new_waiter();
$waiter->begin_waiting($call);
$second->begin_waiting($call);
$other->query("SELECT pg_cancel_backend($pid)");
like($waiter->error, qr/57014/, 'one of two waiters is cancelled');
$other->query($send);
is($second->result, '{q}', 'and the other gets the wake-up');

my $third = new_waiter();
new_queue();
$_->begin_waiting($call) for $waiter, $second, $third;
$other->query($send);
is($waiter->result, '{q}', 'one message wakes one waiter');
ok(is_asleep($second) && is_asleep($third), 'and leaves the others asleep');
$other->query(q{SELECT sb.send_batch('q', '{a,b}'::text[])});
is($second->result . $third->result, '{q}{q}', 'two messages wake two');

is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
$_->quit for $other, $waiter, $second, $third;

$node->restart_with('max_worker_processes = 4');
my @waiters = map { new_waiter() } 1 .. 3;
$node->take_all('q');
$_->begin_waiting($call) for @waiters;
$node->query($send);
is(join('', map { $_->result } @waiters), '{q}{q}{q}', 'the worker passes on a wake-up that nobody acts on');
$_->quit for @waiters;

done_testing();
