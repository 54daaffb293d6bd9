# sb.listen(): a notification whenever there is something to receive.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Listener;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $listener = Sbmsg::Listener->new($node);
my $other = $node->session;

my $queues = 0;

sub new_queue
{
	return $node->query("SELECT sb.create_queue('q" . ++$queues . "')");
}

my $q = new_queue();
my $channel = $listener->query("SELECT sb.listen('\U$q\E')");
is($listener->query('SELECT pg_listening_channels()'), $channel, 'listen returns its channel');
ok($listener->is_silent_about($q), 'an empty queue is not announced');
$other->query("BEGIN; SELECT sb.send('$q', 'm')");
ok($listener->is_silent_about($q), 'nor is an uncommitted send');
$other->query('COMMIT');
ok($listener->hears_of($q), 'a commit is');
is(($listener->heard($channel))[0], $q, 'on that channel, with the path');

$q = new_queue();
$other->query("SELECT sb.send_batch('$q', '{a,b}'::text[])");
$listener->query("SELECT sb.listen('$q')");
ok($listener->hears_of($q), 'a backlog is announced');
$listener->forget;
$other->query("SELECT sb.complete(lock_token) FROM sb.receive('$q')");
ok($listener->hears_of($q), 'and again after a receive that leaves some of it');

my $send = q{SELECT sb.send('QUEUE', 'm')};
my $short_lock = q{SELECT FROM sb.receive('QUEUE', lock_duration => '200 ms')};
my $back_off = q{SELECT sb.alter_entity('QUEUE', retry_delay => '100 ms')};
my $lock = "$send; SELECT lock_token FROM sb.receive('QUEUE') \\gset\n";
for my $event (
	[ 'a schedule', '', q{SELECT sb.send('QUEUE', 'm', delay => '50 ms')} ],
	[ 'the lapse of a first lock', "$send; BEGIN; $short_lock", 'COMMIT' ],
	[ 'a lapse with a retry delay', "$back_off; $send; BEGIN; $short_lock", 'COMMIT' ],
	[ 'the lapse of a renewed lock', $lock, q{SELECT sb.renew_lock(:'lock_token', '50 ms')} ],
	[ 'the end of a retry delay', $lock, q{SELECT sb.abandon(:'lock_token', delay => '50 ms')} ],
	[ 'a rollback', q{SELECT sb.send('QUEUE', 'm'); BEGIN; SELECT FROM sb.receive('QUEUE')}, 'ROLLBACK' ],
	[ 'COMMIT PREPARED', q{BEGIN; SELECT sb.send('QUEUE', 'm'); PREPARE TRANSACTION 'p'}, q{COMMIT PREPARED 'p'} ])
{
	$q = new_queue();
	my ($cause, $before, $trigger) = map { s/QUEUE/$q/gr } @$event;

	$other->query($before);
	$listener->query("SELECT sb.listen('$q')");
	ok($listener->is_silent_about($q), "nothing is announced before $cause");
	$other->query($trigger);
	ok($listener->hears_of($q), "$cause is announced");
}

$q = new_queue();
$listener->query("SELECT sb.listen('$q/\$deadletterqueue')");
$other->query("SELECT sb.alter_entity('$q', dead_letter_on_expiry => true); SELECT sb.send('$q', 'm', ttl => '50 ms')");
ok($listener->hears_of("$q/\$deadletterqueue"), 'an expiry is announced on the dead-letter queue');

for my $case (
	[ 'unlisten', q{SELECT sb.listen('QUEUE'); SELECT sb.unlisten('QUEUE')}, 0 ],
	[ 'a rolled-back listen', q{BEGIN; SELECT sb.listen('QUEUE'); ROLLBACK}, 0 ],
	[ 'a listen in a rolled-back savepoint', q{BEGIN; SAVEPOINT s; SELECT sb.listen('QUEUE'); ROLLBACK TO s; COMMIT}, 0 ],
	[ 'a listen in a released savepoint', q{BEGIN; SAVEPOINT s; SELECT sb.listen('QUEUE'); RELEASE s; COMMIT}, 1 ],
	[ 'a rolled-back unlisten', q{SELECT sb.listen('QUEUE'); BEGIN; SELECT sb.unlisten('QUEUE'); ROLLBACK}, 1 ])
{
	$q = new_queue();
	my ($name, $sql, $listens) = map { s/QUEUE/$q/gr } @$case;

	$listener->query($sql);
	$other->query("SELECT sb.send('$q', 'm')");
	ok($listens ? $listener->hears_of($q) : $listener->is_silent_about($q), "a send after $name is " . ($listens ? 'heard' : 'not heard'));
}

$q = new_queue();
$listener->query("SELECT sb.listen('$q')");
$node->query("SELECT sb.listen('$q'); SELECT sb.unlisten('$q'); SELECT sb.unlisten('$q'); SELECT sb.listen('$q')");
$other->query("SELECT sb.send('$q', 'm')");
ok($listener->hears_of($q), 'another listener comes and goes without harm');

# PostgreSQL lets any role LISTEN, so a channel's name must not follow from anything that a stranger knows.
my $name_it = q{SELECT sb.listen(sb.create_queue('private', if_not_exists => true))};
my $private = $node->query($name_it);
is($node->query($name_it), $private, 'every listener gets the same channel');
$_->quit for $listener, $other;
$node->restart;
isnt($node->query($name_it), $private, 'but another run of the server has another name for it');

done_testing();
