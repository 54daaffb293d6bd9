# Waiters and listeners of an entity that is paused, disabled or held to a rate.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Listener;
use Sbmsg::Node;
use Test::More;

# Without a worker, nothing makes up for a wake-up that is not sent.
my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');
my $other = $node->session;
my @waiters = map { $node->session } 1 .. 3;
my $waiter = $waiters[0];
my $queues = 0;

# A wait looks once more as it times out, so it is an error for one to last.
$_->query(q{SET statement_timeout = '30 s'}) for @waiters;

# Each has five messages.  With sessions, they are in "a".
sub new_queue
{
	my ($settings) = @_;
	my $q = $other->query("SELECT sb.create_queue('q" . ++$queues . "', lock_duration => '1 h', $settings)");

	$other->query("SELECT sb.send_batch('$q', '{m, m, m, m, m}'::text[], session_id => 'a')");
	return $q;
}

sub hold
{
	my ($q, $session) = @_;
	return $other->query("SELECT session_token FROM sb.accept_session('$q', '$session')");
}

# Each look of sb.wait() is a transaction, whose number the server shows.
sub is_at_rest
{
	my $looks = 'SELECT virtualtransaction FROM pg_locks WHERE pid = ' . $waiter->pid;
	my $before = $other->query($looks);

	$node->let_pass(0.1);
	return $other->query($looks) eq $before;
}

# Each has a name, what the wait is for, the wait, and its result.
my @forms = (
	[ 'sb.receive', 'message', q{SELECT body FROM sb.receive('QUEUE', wait => '1 h')}, 'm' ],
	[ 'sb.wait', 'message', q{CALL sb.wait('{QUEUE}', '1 h')}, '{QUEUE}' ],
	[ 'sb.accept_session', 'session', q{SELECT session_id FROM sb.accept_session('QUEUE', wait => '1 h')}, 'a' ],
	[ 'sb.wait for a session', 'session', q{CALL sb.wait('{QUEUE}', '1 h')}, '{QUEUE}' ],
	[ 'sb.receive in a session', 'held', q{SELECT body FROM sb.receive('QUEUE', wait => '1 h', session_token => 'TOKEN')}, 'm' ],
	[ 'sb.wait in a session', 'held', q{CALL sb.wait('{}', '1 h', '{TOKEN}')}, '{QUEUE}' ]);

# Makes a queue, and uses up its rate if it has one.  Returns it, and the token of session "a" if that is to be held.
sub prepare
{
	my ($wanted, $settings) = @_;
	my $q = new_queue('requires_session => ' . ($wanted eq 'message' ? 'false' : 'true'));
	my $token = $wanted eq 'message' ? undef : hold($q, 'a');

	$other->query("SELECT sb.alter_entity('$q', $settings)");
	$other->query("SELECT FROM sb.receive('$q', 4, mode => 'receive_and_delete', session_token => " . ($token ? "'$token')" : 'NULL)'));
	$other->query("SELECT sb.close_session('$token')") if $wanted eq 'session';
	return ($q, $wanted eq 'held' ? $token : '');
}

for my $form (@forms)
{
	my ($name, $wanted, @templates) = @$form;

	for my $change ([ 'paused => true', 'paused => false' ], [ 'max_rate => 0.000001', q{reset => '{max_rate}'} ])
	{
		my ($q, $token) = prepare($wanted, $change->[0]);
		my ($wait, $expected) = map { s/QUEUE/$q/gr =~ s/TOKEN/$token/gr } @templates;

		$waiter->begin_waiting($wait);
		ok(is_at_rest(), "$name does not spin with $change->[0]") if $wait =~ /^CALL/;
		$other->query("SELECT sb.alter_entity('$q', $change->[1])");
		is($waiter->result, $expected, "$name waits with $change->[0], and is woken by $change->[1]");
	}

	my $start = $other->query('SELECT clock_timestamp()');
	my ($q, $token) = prepare($wanted, 'max_rate => 4');
	my ($wait, $expected) = map { s/QUEUE/$q/gr =~ s/TOKEN/$token/gr } @templates;
	is($waiter->query($wait), $expected, "$name wakes by itself when the next is allowed");
	is($other->query("SELECT clock_timestamp() - '$start' >= '250 ms'"), 't', 'and no sooner');
}

my $q = new_queue('max_rate => 4');
$other->query("SELECT sb.send_batch('$q', '{m, m}'::text[]); SELECT FROM sb.receive('$q', 4)");
$_->begin_query("SELECT body FROM sb.receive('$q', wait => '1 h')") for @waiters;
is(join('', map { $_->result } @waiters), 'mmm', 'several waiters each get their turn');

$q = new_queue('requires_session => true, paused => true');
$waiter->begin_waiting("SELECT session_id FROM sb.accept_session('$q', 'empty', wait => '1 h')");
$other->query("SELECT sb.alter_entity('$q', paused => false)");
is($waiter->result, 'empty', 'an accept of a named session waits out a pause');

my ($paused, $token) = prepare('held', 'paused => true');
$waiter->begin_waiting("CALL sb.wait('{}', '1 h', '{$token}')");
$other->query("SELECT sb.renew_session('$token', '100 ms')");
like($waiter->error, qr/SB005/, 'a waiter hears that its session lock has lapsed during a pause');

# Passing over
my $disabled = new_queue(q{status => 'receive_disabled'});
my ($disabled_sessions, $disabled_token) = prepare('held', 'paused => true');
my $good = $other->query(q{SELECT sb.create_queue('good')});
$paused = new_queue('paused => true');
$other->query("SELECT sb.alter_entity('$disabled_sessions', status => 'disabled', paused => false)");
my $wait = "CALL sb.wait('{$disabled, $paused, good}', '1 h', '{$disabled_token}')";
$waiter->begin_waiting($wait);
ok(is_at_rest(), 'sb.wait sleeps, though disabled and paused entities have messages');
$other->query(q{SELECT sb.send('good')});
is($waiter->result, '{good}', 'and reports the one that is good');
$other->query(q{SELECT sb.purge('good')});
for my $q ($disabled, $disabled_sessions)
{
	$waiter->begin_waiting($wait);
	$other->query("SELECT sb.alter_entity('$q', status => 'active')");
	is($waiter->result, "{$q}", 'or one that is enabled meanwhile');
	$other->query("SELECT sb.alter_entity('$q', status => 'disabled')");
}
like($waiter->error_of("CALL sb.wait('{$disabled}', '1 h', '{$disabled_token}')"), qr/SB003/, 'it fails if all are disabled');
is($waiter->query("CALL sb.wait('{$disabled, $paused}', '10 ms')"), '{}', 'but not if one is only paused');

# Listeners, whom the worker notifies
$_->quit for @waiters, $other;
$node->restart_with('max_worker_processes = 8');
$other = $node->session;
my $listener = Sbmsg::Listener->new($node);

sub listen_to
{
	my ($q, $token) = @_;
	return $listener->query("SELECT sb.listen('$q', " . ($token ? "'$token')" : 'NULL)'));
}

for my $wanted (qw(message session held))
{
	for my $change ([ 'paused => true', 'paused => false' ], [ 'max_rate => 0.000001', q{reset => '{max_rate}'} ])
	{
		my ($q, $token) = prepare($wanted, $change->[0]);
		my $channel = listen_to($q, $token);

		ok($listener->is_silent_on($channel), "$wanted: a listener hears nothing with $change->[0]");
		$other->query("SELECT sb.alter_entity('$q', $change->[1])");
		ok($listener->hears($channel), "$wanted: until $change->[1]");
	}
	ok($listener->hears(listen_to(prepare($wanted, 'max_rate => 4'))), "$wanted: it hears when the next is allowed");
}

# The rival writes nothing in session "a", so only the refused receive can have its listener told again.
$q = new_queue('requires_session => true, max_rate => 1');
$other->query("SELECT sb.send('$q', session_id => 'b')");
$token = hold($q, 'a');
my $rival = hold($q, 'b');
my $channel = listen_to($q, $token);
$listener->hears($channel);
$listener->forget;
my $received = $other->query(
	"SELECT count(*) FROM unnest('{$rival, $token}'::uuid[]) t, sb.receive('$q', session_token => t) m WHERE session_id = 'a'");
ok($listener->hears($channel), "a listener who came too late, and got $received, is told again");

is($node->background_trouble, '', 'the worker has had no trouble');
$_->quit for $other, $listener;
done_testing();
