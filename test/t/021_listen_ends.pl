# Listeners hear once that their entity refuses receives, and can always stop listening.

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Sbmsg::Listener;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $listener = Sbmsg::Listener->new($node);
my $other = $node->session;
my $topics = 0;

$node->query(q{SELECT sb.create_queue('target'); CREATE ROLE stranger});

# Returns a topic, and the channels of its subscriptions.
sub listen_to_new_topic
{
	my $t = $other->query("SELECT sb.create_topic('t" . ++$topics . "')");

	$other->query("SELECT sb.create_subscription('$t', 'plain'), sb.create_subscription('$t', 'held', requires_session => true)");
	return (
		$t,
		plain => $listener->query("SELECT sb.listen('$t/subscriptions/plain')"),
		dead => $listener->query("SELECT sb.listen('$t/subscriptions/plain/\$deadletterqueue')"),
		offers => $listener->query("SELECT sb.listen('$t/subscriptions/held')"),
		held => $listener->query(
			"SELECT sb.listen('$t/subscriptions/held', session_token) FROM sb.accept_session('$t/subscriptions/held', 'a', lock_duration => '1h')"));
}

# Names the channels that were notified.
sub told
{
	my (%channels) = @_;

	$listener->catch_up;
	return join ' ', grep { $listener->heard($channels{$_}) } sort keys %channels;
}

my $send = q{SELECT sb.send('TOPIC', session_id => 'a')};
my $disable = q{SELECT sb.alter_entity(entity, status => 'receive_disabled') FROM sb.entities WHERE entity LIKE 'TOPIC/%'};
for my $case (
	[ 'dropping the topic', q{SELECT sb.drop_entity('TOPIC')}, 'dead held offers plain' ],
	[ 'dropping a subscription', q{SELECT sb.drop_entity('TOPIC/subscriptions/held')}, 'held offers' ],
	[ 'disabling', $disable, 'dead held offers plain' ],
	[ 'forwarding', q{SELECT sb.alter_entity('TOPIC/subscriptions/plain', forward_to => 'target')}, 'plain' ],
	[ 'forwarding dead letters', q{SELECT sb.alter_entity('TOPIC/subscriptions/plain', forward_dead_letters_to => 'target')}, '' ],
	[ 'another change', q{SELECT sb.alter_entity('TOPIC/subscriptions/held', metadata => 'x')}, '' ],
	[ 'a drop that is rolled back', q{BEGIN; SELECT sb.drop_entity('TOPIC'); ROLLBACK}, '' ])
{
	my ($t, %channels) = listen_to_new_topic();
	my ($cause, $sql, $expected) = map { s/TOPIC/$t/gr } @$case;

	$listener->forget;
	$other->query($sql);
	is(told(%channels), $expected, "$cause tells \"$expected\"");
}

my ($t, %channels) = listen_to_new_topic();
$other->query(
	"SELECT sb.create_queue('shut', status => 'disabled'), sb.send('$t', session_id => 'a');
	 SELECT sb.alter_entity('$t/subscriptions/plain', forward_dead_letters_to => 'shut');
	 SELECT sb.dead_letter(lock_token) FROM sb.receive('$t/subscriptions/plain')");
ok($listener->hears($channels{dead}), 'a dead letter that cannot be forwarded is announced');

($t, %channels) = listen_to_new_topic();
$other->query($disable =~ s/TOPIC/$t/r);
$listener->hears($_) for values %channels;
$listener->forget;
$other->query($send =~ s/TOPIC/$t/r);
is(told(%channels), '', 'arrivals in a disabled entity are not announced');
$listener->query("SELECT sb.listen('$t/subscriptions/plain')");
is(told(%channels), 'plain', 'a new listen is told that it is disabled');
$listener->forget;
$other->query($disable =~ s/TOPIC/$t/r =~ s/receive_disabled/active/r);
ok($listener->hears($channels{$_}), "enabling announces the backlog: $_") for qw(plain held);

$listener->forget;
$other->query("BEGIN; SELECT sb.drop_entity('$t'); PREPARE TRANSACTION 'p'");
$listener->forget;
$other->query(q{COMMIT PREPARED 'p'});
ok($listener->hears($channels{dead}), 'a prepared drop is announced when it commits');
is(($listener->heard($channels{dead}))[0], '', 'with an empty payload');
$node->wait_until('count(*) = 0 FROM sb.dropped_entity');
$listener->forget;
is(told(%channels), '', 'and then no more');

my $listed = join ', ', map { "'$_'" } values %channels;
my $still_listening = "SELECT count(*) FROM pg_listening_channels() channel WHERE channel IN ($listed)";
my $unlisten_all = "SELECT count(sb.unlisten_channel(channel)) FROM unnest(ARRAY[$listed]) channel";
$listener->query("BEGIN; $unlisten_all; ROLLBACK");
is($listener->query($still_listening), 4, 'unlisten_channel is undone by a rollback');
$listener->query("SET ROLE stranger; $unlisten_all; $unlisten_all; RESET ROLE");
is($listener->query($still_listening), 0, 'it needs no right and no entity, and can be repeated');
is( $listener->query(
		q{LISTEN mine; SELECT FROM unnest(ARRAY['mine', '', 'sbmsg_', 'sbmsg_-1', 'sbmsg_8_', 'sbmsg_7_1', 'sbmsg_' || repeat('9', 99)]) channel,
			sb.unlisten_channel(channel) \g /dev/null
		SELECT count(*) FROM pg_listening_channels() channel WHERE channel = 'mine'}),
	1, 'it ignores other channels');
like($node->error_of('SELECT sb.unlisten_channel(NULL)'), qr/22023/, 'but not a null');

# Nothing else is left of the entity by the time that the listen commits.
$other->query(q{SELECT sb.create_queue('brief')});
my $channel = $listener->query(q{BEGIN; SELECT sb.listen('brief')});
$other->query(q{SELECT sb.drop_entity('brief'), sb.create_queue('brief')});
$node->wait_until('count(*) = 0 FROM sb.dropped_entity');
$listener->query('COMMIT');
ok($listener->hears($channel), 'a listen that commits after the drop is told too');

# The worker visits an entity that it cannot see yet.
$channel = 'sbmsg_' . 8 * $other->query(q{BEGIN; SELECT sb.create_queue('unborn') \g /dev/null
	SELECT id FROM sb.stored_entity WHERE path = 'unborn'});
$listener->query("LISTEN $channel");
$other->query(q{SELECT sb.listen('unborn'), sb.send('unborn'); SAVEPOINT s; SELECT FROM sb.receive('unborn'); ROLLBACK TO s});
ok($listener->is_silent_on($channel), 'an entity that is being created is not announced as dropped');
$other->query('ROLLBACK');

# However an entity goes, and whenever its listener does, its hints are freed.
$node->query(q{CREATE FUNCTION has_entry(regclass, bigint) RETURNS boolean LANGUAGE c STRICT AS '} . abs_path('test/modules/stand_in.so') . q{'});
my $create = q{SELECT sb.create_queue('gone');};
my $listen = q{SELECT sb.listen('gone') AS channel \gset} . "\n";
my $unlisten = q{SELECT sb.unlisten_channel(:'channel')};
for my $case (
	[ 'a drop under a listener', "$create $listen SELECT sb.drop_entity('gone')", $unlisten ],
	[ 'a rollback', "BEGIN; $create $listen", 'ROLLBACK' ],
	[ 'the rollback of a savepoint', "BEGIN; SAVEPOINT s; $create $listen ROLLBACK TO s", 'COMMIT' ],
	[ 'ROLLBACK PREPARED', "BEGIN; $create PREPARE TRANSACTION 'p'", q{ROLLBACK PREPARED 'p'} ])
{
	my ($cause, $before, $last) = @$case;

	$listener->query($before);
	$node->wait_until('count(*) = 0 FROM sb.dropped_entity');
	my $id = $node->query('SELECT last_value FROM sb.entity_id_seq');
	is($node->query("SELECT has_entry('sb.stored_message', $id)"), 't', "$cause: the shared entry stays while it is needed");
	$listener->query($last);
	ok($node->eventually("NOT has_entry('sb.stored_message', $id)"), "$cause: and no longer");
}

is($node->background_trouble, '', 'the worker met no trouble');
$_->quit for $listener, $other;
done_testing();
