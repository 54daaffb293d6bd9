# Waiting for a session, and for the messages of one that is held.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

# Without a worker, nothing makes up for a wake-up that is not sent.
my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');
my ($other, $waiter, $second) = map { $node->session } 1 .. 3;

# A wait looks once more as it times out, so it is an error for one to last.
$_->query(q{SET statement_timeout = '30 s'}) for $waiter, $second;

sub new_queue
{
	$other->query(q{SELECT sb.drop_entity('q', if_exists => true); SELECT sb.create_queue('q', requires_session => true)});
	return;
}

sub hold
{
	my ($id) = @_;
	return $other->query("SELECT session_token FROM sb.accept_session('q', '$id')");
}

sub is_asleep
{
	my ($session) = @_;
	return $node->eventually("wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = " . $session->pid);
}

my $send = q{SELECT sb.send('q', 'm', session_id => 'a')};
my $schedule = q{SELECT sb.send('q', 'm', session_id => 'a', delay => '50 ms')};
my $accept = q{SELECT session_token FROM sb.accept_session('q', 'a') \gset} . "\n";
my $lock = q{SELECT lock_token FROM sb.receive('q', session_token => :'session_token') \gset} . "\n";
my $close = q{SELECT sb.close_session(:'session_token')};
my $lapse = q{SELECT sb.renew_session(:'session_token', '50 ms')};
my $delay = q{SELECT sb.abandon(:'lock_token', delay => '50 ms')};
my $back_off = q{SELECT sb.alter_entity('q', retry_delay => '50 ms')};
my $prepare = q{PREPARE TRANSACTION 'p'};

# Each has a name, what comes before the wait, what ends it, and any clean-up.
my @offers = (
	[ 'a send', '', $send ],
	[ 'a schedule', '', $schedule ],
	[ 'a close', "$send; $accept", $close ],
	[ 'a lapse', "$send; $accept $lock", $lapse ],
	[ 'a lapse and its retry delay', "$back_off; $send; $accept $lock", $lapse ],
	[ 'the end of a retry delay', "$send; $accept $lock", "BEGIN; $delay; $close; COMMIT" ],
	[ 'the rollback of an accept', "$send; BEGIN; $accept $lock", 'ROLLBACK' ],
	[ 'a rollback and its retry delay', "$back_off; $send; BEGIN; $accept $lock", 'ROLLBACK' ],
	[ 'a rollback to a savepoint', "$send; BEGIN; SAVEPOINT s; $accept", 'ROLLBACK TO s', 'COMMIT' ],
	[ 'the end of a transaction that outlasts its lock', "$send; $accept BEGIN; $lock $lapse", 'COMMIT' ],
	[ 'a send that commits after the close', "$accept BEGIN; $send; $prepare; $close", q{COMMIT PREPARED 'p'} ],
	[ 'a prepared close', "$send; $accept BEGIN; $close; $prepare", q{COMMIT PREPARED 'p'} ],
	[ 'ROLLBACK PREPARED', "$send; BEGIN; $accept $prepare", q{ROLLBACK PREPARED 'p'} ]);
my @arrivals = (
	[ 'a send', '', $send ],
	[ 'a schedule', '', $schedule ],
	[ 'an abandon', "$send; $lock", q{SELECT sb.abandon(:'lock_token')} ],
	[ 'the end of a retry delay', "$send; $lock", $delay ],
	[ 'a rollback', "$send; BEGIN; $lock", 'ROLLBACK' ],
	[ 'a rollback and its retry delay', "$back_off; $send; BEGIN; $lock", 'ROLLBACK' ],
	[ 'a rollback to a savepoint', "$send; BEGIN; SAVEPOINT s; $lock", 'ROLLBACK TO s', 'COMMIT' ],
	[ 'the commit of the receive ahead', "$send; $send; BEGIN; $lock", 'COMMIT' ],
	[ 'COMMIT PREPARED', "BEGIN; $send; $prepare", q{COMMIT PREPARED 'p'} ],
	[ 'a send prepared meanwhile', '', "BEGIN; $send; $prepare; COMMIT PREPARED 'p'" ],
	[ 'ROLLBACK PREPARED', "$send; BEGIN; $lock $prepare", q{ROLLBACK PREPARED 'p'} ]);

# A wait with TOKEN in it is on session "a", which is accepted first.
sub begin_wait
{
	my ($wait, $before) = @_;

	new_queue();
	if ($wait =~ /TOKEN/)
	{
		my $token = $other->query("$accept \\echo :session_token");
		$wait =~ s/TOKEN/$token/;
	}
	$other->query($before);
	$waiter->begin_waiting($wait);
	return;
}

for my $form (
	[ 'sb.accept_session', q{SELECT session_id FROM sb.accept_session('q', wait => '1 h')}, 'a', \@offers ],
	[ 'sb.wait on a path', q{CALL sb.wait('{q}', '1 h')}, '{q}', \@offers ],
	[ 'sb.receive', q{SELECT body FROM sb.receive('q', wait => '1 h', session_token => 'TOKEN')}, 'm', \@arrivals ],
	[ 'sb.wait on a token', q{CALL sb.wait('{}', '1 h', '{TOKEN}')}, '{q}', \@arrivals ])
{
	my ($name, $wait, $expected, $events) = @$form;
	my @endings = ([ 'disabling', q{SELECT sb.alter_entity('q', status => 'receive_disabled')}, 'SB003' ]);

	for my $event (@$events)
	{
		my ($cause, $before, $trigger, $after) = @$event;

		begin_wait($wait, $before);
		$other->query($trigger);
		is($waiter->result, $expected, "$name is woken by $cause");
		$other->query($after // '');
	}

	push @endings, [ 'a drop', q{SELECT sb.drop_entity('q')}, $wait =~ /TOKEN/ ? 'SB00[15]' : 'SB001' ];
	push @endings, [ 'a close', $close, 'SB005' ], [ 'a lapse', $lapse, 'SB005' ] if $wait =~ /TOKEN/;
	for my $ending (@endings)
	{
		begin_wait($wait, '');
		$other->query($ending->[1]);
		like($waiter->error, qr/ERROR:  $ending->[2]/, "$name is ended by $ending->[0]");
	}
}

new_queue();
my ($token_a, $token_b) = map { hold($_) } qw(a b);
$other->query(q{SELECT sb.send('q', 'm', session_id => 'b')});
is($node->query(q{SELECT count(*) FROM sb.accept_session('q', wait => '20 ms')}), 0, 'sb.accept_session times out with no rows');
is($node->query(q{CALL sb.wait('{q}', '20 ms')}), '{}', 'a held session does not make its path ready');
$other->query(q{SELECT sb.send('q', 'm', session_id => 'free')});
is($node->query("CALL sb.wait('{q}', '20 ms', '{$token_a}')"), '{}', 'a token narrows the wait to its session');
is($node->query("CALL sb.wait('{q}', '1 h', '{$token_a, $token_b}')"), '{q}', 'any of several tokens will do');
hold('free');

my $pid = $waiter->pid;
$other->query(q{SELECT sb.create_queue('plain')});
$waiter->begin_waiting("CALL sb.wait('{plain}', '1 h', '{$token_a}')");
is($node->query("SELECT backend_xid, backend_xmin FROM pg_stat_activity WHERE pid = $pid"),
	'|', 'sb.wait on a token holds neither an xid nor an xmin');
$second->begin_waiting(q{SELECT session_id FROM sb.accept_session('q', wait => '1 h')});
$other->query(q{SELECT sb.send('q', 'm', session_id => 'c')});
is($second->result, 'c', 'a holder does not use up the wake-up for a new session');
ok(is_asleep($waiter), 'and sleeps on');
$other->query(q{SELECT sb.send('plain', 'm')});
is($waiter->result, '{plain}', 'paths and tokens can be mixed');

$_->begin_waiting(q{SELECT session_id FROM sb.accept_session('q', wait => '1 h')}) for $waiter, $second;
$other->query(q{SELECT sb.send('q', 'm', session_id => id) FROM unnest('{d, d, e}'::text[]) id});
is(join(' ', sort map { $_->result } $waiter, $second), 'd e', 'two sessions wake two waiters');

my @locks = map { hold($_) } qw(f g);
$other->query(q{SELECT sb.send('q', 'm', session_id => id) FROM unnest('{f, g}'::text[]) id});
$_->begin_waiting(q{SELECT session_id FROM sb.accept_session('q', wait => '1 h')}) for $waiter, $second;
$other->query("SELECT sb.renew_session('$locks[0]', '50 ms'), sb.renew_session('$locks[1]', '50 ms')");
is(join(' ', sort map { $_->result } $waiter, $second), 'f g', 'and so do two lapses');

# A timer that an earlier statement left behind can wake a waiter by chance, but not six times.
new_queue();
is($node->error_of(<<'SQL'), '', 'a waiter wakes for a retry delay that it has found itself');
SET statement_timeout = '30 s';
DO $$
DECLARE
    session uuid;
BEGIN
    PERFORM sb.send('q', 'm', session_id => 'a');
    FOR round IN 0..6 LOOP
        SELECT session_token INTO STRICT session FROM sb.accept_session('q', wait => '1 h');
        PERFORM sb.abandon(lock_token, delay => '20 ms') FROM sb.receive('q', session_token => session);
        PERFORM sb.close_session(session);
        COMMIT;
    END LOOP;
END
$$
SQL

new_queue();
$token_a = hold('a');
$other->query(q{SELECT sb.send('q', 'm', session_id => 'b', delay => '10 ms'), pg_sleep(0.02)});
$waiter->begin_waiting("SELECT body FROM sb.receive('q', wait => '1 h', session_token => '$token_a')");
is($node->query(q{SELECT session_id FROM sb.accept_session('q')}), 'b', "a waiting holder does not sit on another session's due message");
$other->query($send);
$waiter->result;

my $lapse_now = q{SELECT pg_sleep_until(sb.renew_session(:'session_token', '10 ms'))};
new_queue();
$other->query("$send; $accept $lock $lapse_now");
$waiter->begin_waiting(q{SELECT body FROM sb.receive('q/$deadletterqueue', wait => '1 h')});
is($node->query("$accept $lock SELECT sb.dead_letter(:'lock_token'); SELECT 'had'"),
	"\nhad", 'nor does a waiter for dead letters sit on a lapsed session');
is($waiter->result, 'm', 'and it gets the dead letter');

# Without a transaction id, it has written nothing that others would be denied.
new_queue();
is($node->query(<<'SQL'), 't', 'a waiting accept leaves lapses and schedules to the worker for a second');
SELECT now() AS began, sb.send('q', 'm', session_id => 'held', delay => '10 ms')
FROM sb.accept_session('q', 'held'), sb.accept_session('q', 'lapsed', lock_duration => '10 ms') lapsed \gset
BEGIN;
SELECT session_id FROM sb.accept_session('q', wait => '50 ms');
SELECT pg_current_xact_id_if_assigned() IS NULL OR clock_timestamp() > :'began'::timestamptz + '1 s';
SQL

new_queue();
$other->query("$send; $accept BEGIN; $lock");
$node->query("SELECT pg_sleep_until(sb.renew_session('" . $other->query('\echo :session_token') . "', '10 ms'))");
is($node->query(q{BEGIN; SELECT session_id FROM sb.accept_session('q'); SELECT pg_current_xact_id_if_assigned() IS NULL}),
	't', 'passing a lapsed lock that is still in use takes no transaction id');
$other->query(q{COMMIT; BEGIN; SELECT sb.purge('q')});
is($node->query(q{SET lock_timeout = '10 s'; SELECT session_id FROM sb.accept_session('q')}),
	'a', 'ending a lapsed lock does not wait for an open purge');
$other->query('COMMIT');

new_queue();
$waiter->begin_waiting(q{SELECT body FROM sb.accept_session('q', wait => '1 h'), sb.receive('q', session_token => session_token)});
$other->query($send);
is($waiter->result, 'm', 'a receive that is joined to a waiting accept sees what ended the wait');

is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
$_->quit for $other, $waiter, $second;
done_testing();
