# What keeps an entity from being deleted as idle, and what does not.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0', 'autovacuum = off');
my $clock = Sbmsg::Clock->new($node, 'postgres');
my $app = $clock->session;

# In a case, "@" is the entity's name.  Each is idle after an hour.
my $idle = q{auto_delete_on_idle => '1 h'};
my $sub = '@/subscriptions/s';
my %create = (
	queue => "sb.create_queue('\@', $idle, lock_duration => '1 day'), sb.send('\@', 'm')",
	sessions => "sb.create_queue('\@', $idle, requires_session => true)",
	topic => "sb.create_topic('\@', $idle), sb.create_subscription('\@', 's')",
	subscription => "sb.create_topic('\@'), sb.create_subscription('\@', 's', $idle)");
my $lock = q{set_config('test.@', lock_token::text, false) FROM sb.receive('@')};
my $token = q{current_setting('test.@')::uuid};

# The kind, what is done at minute 40, and what prepares for that at minute 0.
my @uses = (
	[ queue => q{sb.send('@', 'm')} ],
	[ queue => q{sb.send_batch('@', '{m}'::text[])} ],
	[ queue => q{1; BEGIN; SELECT sb.send('@', 'm'); ROLLBACK} ],
	[ queue => q{sb.send('lasting', 'm', via => '@')} ],
	[ queue => q{sb.send('@-source', 'm')}, q{sb.create_queue('@-source', forward_to => '@')} ],
	[ queue => q{sb.receive('@', mode => 'receive_and_delete')} ],
	[ queue => q{sb.receive('@/$deadletterqueue')} ],
	[ queue => q{sb.receive_deferred('@', '{}')} ],
	[ queue => q{sb.peek('@')} ],
	[ queue => q{1; SET ROLE pg_monitor; SELECT sb.peek('@'); RESET ROLE}, q{sb.grant('listen', 'pg_monitor', '@')} ],
	[ queue => q{sb.purge('@')} ],
	[ queue => q{sb.redrive('@/$deadletterqueue')} ],
	[ queue => q{1; CALL sb.wait('{@}', '0')} ],
	[ queue => q{sb.alter_entity('@', metadata => 'new')} ],
	[ queue => "sb.create_queue('\@', $idle, lock_duration => '1 day', or_replace => true)" ],
	[ queue => q{sb.create_queue('@', if_not_exists => true)} ],
	[ queue => q{sb.cancel_scheduled('@', current_setting('test.@')::bigint)},
		q{set_config('test.@', sb.send('@', 'm', delay => '1 day')::text, false)} ],
	(map { [ queue => "sb.$_($token)", $lock ] } qw(complete abandon release defer dead_letter)),
	[ queue => '1', q{sb.receive('@', lock_duration => '40 min')} ],
	[ queue => '1', q{sb.renew_lock(lock_token, '40 min') FROM sb.receive('@')} ],
	[ sessions => '1', q{sb.accept_session('@', 'a', lock_duration => '40 min')} ],
	[ topic => '1', "sb.send('\@', 'm'); SELECT sb.receive('$sub', lock_duration => '40 min')" ],
	[ sessions => q{sb.close_session(session_token) FROM sb.accept_session('@', 'a')} ],
	[ sessions => q{sb.accept_session('@')} ],
	[ topic => q{sb.send('@', 'm')} ],
	[ topic => q{sb.alter_entity('@', metadata => 'new')} ],
	[ topic => q{sb.create_subscription('@', 'new')} ],
	[ topic => "sb.drop_entity('$sub')" ],
	map {
		(
			[ $_ => "sb.receive('$sub')" ],
			[ $_ => "sb.peek('$sub')" ],
			[ $_ => "sb.alter_entity('$sub', metadata => 'new')" ],
			[ $_ => q{sb.create_subscription('@', 's', if_not_exists => true)} ],
			[ $_ => "sb.create_rule('$sub', 'r', action => 'SET n = 1')" ],
			[ $_ => "sb.drop_rule('$sub', '\$Default')" ])
	} qw(topic subscription));
my @not_uses = (
	[ queue => '1' ],
	[ queue => q{count(*) FROM sb.entities JOIN sb.messages USING (entity) JOIN sb.stats USING (entity) WHERE entity = '@'} ],
	[ queue => q{sb.explain_route('@', 'm')} ],
	[ queue => q{1; SET ROLE pg_monitor; SELECT sb.peek('@'); RESET ROLE}, q{sb.grant('peek', 'pg_monitor', '@')} ],
	[ queue => q{sb.grant('send', 'public', '@'), sb.has_right('send', '@'), sb.audit()} ],
	[ queue => '1', q{sb.create_queue('@-source', forward_to => '@')} ],
	[ queue => '1', q{sb.send('@', 'm', ttl => '30 min')} ],
	[ topic => '1', q{sb.send('@', 'm')} ],
	[ subscription => q{sb.send('@', 'm')} ],
	[ subscription => '1', q{sb.send('@', 'm', delay => '30 min')} ],
	[ subscription => q{sb.alter_entity('@', metadata => 'new')} ],
	[ subscription => q{sb.receive(sb.create_subscription('@', 'sibling'))} ]);

my $count = 0;
$_ = { kind => $_->[0], act => $_->[1], prepare => $_->[2], name => 'e' . $count++ } for @uses, @not_uses;

sub run
{
	my ($case, $sql) = @_;
	return $app->query('SELECT ' . $sql =~ s/@/$case->{name}/gr);
}

sub entities
{
	return { map { $_ => 1 } split /\n/, $app->query('SELECT path FROM sb.stored_entity') };
}

sub check
{
	my ($cases, $expected, $when) = @_;
	my $exists = entities();

	for my $case (@$cases)
	{
		my $path = $case->{name} . ($case->{kind} eq 'subscription' ? '/subscriptions/s' : '');

		is($exists->{$path} // 0, $expected, "$when: $case->{kind}, " . join ' then ', grep { defined } @{$case}{qw(prepare act)});
	}
	return;
}

$app->query(q{SELECT sb.create_queue('lasting')});
run($_, join '; SELECT ', $create{ $_->{kind} }, $_->{prepare} // ()) for @uses, @not_uses;
$clock->advance(0);
$clock->advance(40);
run($_, $_->{act}) for @uses, @not_uses;
$clock->advance(19);
check(\@not_uses, 1, 'not before its time');
$clock->advance(1);
check(\@not_uses, 0, 'no use');
$clock->advance(39);
check(\@uses, 1, 'use');
$clock->advance(1);
check(\@uses, 0, 'an hour after the use');

# What goes on for a time.  Each name says what keeps it.
$app->query(
	"SELECT sb.create_queue(name, $idle) FROM unnest('{locked, pausing, scheduled, awaited, receiving, heard, open, prepared, altering}'::text[]) name;
	 SELECT sb.create_queue('session', $idle, requires_session => true);
	 SELECT sb.create_topic(name, $idle), sb.create_subscription(name, 's')
	 FROM unnest('{scheduled-topic, awaited-topic, open-topic}'::text[]) name;
	 SELECT sb.send(name, 'm', delay => '10 h') FROM unnest('{scheduled, scheduled-topic}'::text[]) name;
	 SELECT sb.accept_session('session', 'a', lock_duration => '10 h');
	 SELECT sb.send('locked', 'm'); SELECT sb.receive('locked', lock_duration => '10 h');
	 SELECT sb.send('pausing', 'm'); SELECT sb.abandon(lock_token, delay => '10 h') FROM sb.receive('pausing');
	 SELECT sb.listen('heard');
	 BEGIN; SELECT sb.send('prepared', 'm'); PREPARE TRANSACTION 'send'");
my @busy = qw(locked pausing scheduled awaited receiving heard open prepared session scheduled-topic awaited-topic open-topic altering);
my ($waiter, $receiver, $sender) = map { $clock->session } 1 .. 3;
$clock->leave_behind($waiter)->begin_waiting(q{CALL sb.wait('{awaited, awaited-topic/subscriptions/s}', '1 day')});
$clock->leave_behind($receiver)->begin_waiting(q{SELECT sb.receive('receiving', wait => '1 day')});
$sender->query(q{BEGIN; SELECT sb.send('open', 'm'), sb.send('open-topic', 'm'), sb.alter_entity('altering', metadata => 'new')});

sub surviving
{
	my $exists = entities();
	return [ grep { $exists->{$_} } @busy ];
}

$clock->advance(119) for 1 .. 5;
is_deeply(surviving(), \@busy, 'a use that goes on keeps an entity for many times its idle time');
$clock->advance(5);
$sender->query('COMMIT');
$app->query(q{COMMIT PREPARED 'send'; SELECT sb.unlisten('heard')});
for my $session ($waiter, $receiver)
{
	$session->cancel;
	like($session->error, qr/57014/, 'the wait lasted until it was cancelled');
	$session->quit;
}
$clock->advance(59);
is_deeply(surviving(), \@busy, 'and for the idle time after it ends');
$clock->advance(60) for 1 .. 3;
is_deeply(surviving(), [], 'but not for ever');

# Forwarding.
$app->query(
	"SELECT sb.create_queue('destination', $idle), sb.create_queue('source', $idle, forward_to => 'destination');
	 SELECT sb.create_topic('feed', $idle), sb.create_subscription('feed', 's', $idle, forward_to => 'lasting')");
$clock->advance(600) for 1 .. 2;
is_deeply([ @{ entities() }{qw(source feed feed/subscriptions/s destination)} ],
	[ 1, 1, 1, undef ], 'a source is never idle, nor is the topic of one, but a destination is');
is($app->query(q{SELECT sb.send('source', 'm') > 0; SELECT body FROM sb.peek('source/$deadletterqueue')}),
	"t\nm", 'what would have gone there is dead-lettered');

# Changing the setting.
$app->query("SELECT sb.create_queue('given'), sb.create_queue('taken', $idle), sb.create_queue('longer', $idle)");
$clock->advance(50);
$app->query(
	q{SELECT sb.alter_entity('given', auto_delete_on_idle => '5 min'), sb.alter_entity('longer', auto_delete_on_idle => '2 h'),
	         sb.alter_entity('taken', reset => '{auto_delete_on_idle}')});
$clock->advance(4);
ok(entities()->{given}, 'an idle time counts from when it is given');
$clock->advance(115);
is_deeply([ @{ entities() }{qw(given taken longer)} ], [ undef, 1, 1 ], 'and can be lengthened or taken away');

# A use is noted in shared memory alone.
$app->query("SELECT sb.create_queue('quiet', $idle), sb.create_topic('hush', $idle), sb.create_subscription('hush', 's', $idle)");
my $versions = q{SELECT string_agg(xmin || ':' || ctid, ' ' ORDER BY id) FROM sb.stored_entity WHERE path ~ '^(quiet|hush)'};
my $before = $app->query($versions);
for (1 .. 3)
{
	$clock->advance(50);
	is( $app->query(
			q{BEGIN;
			  SELECT FROM sb.peek('quiet');
			  SELECT FROM sb.receive('quiet');
			  SELECT FROM sb.receive('hush/subscriptions/s');
			  SELECT pg_current_xact_id_if_assigned() IS NULL;
			  COMMIT}),
		't',
		'an empty receive writes nothing');
}
$app->query(q{SELECT sb.send('quiet', 'm'), sb.send('hush', 'm'); SELECT sb.complete(lock_token) FROM sb.receive('quiet')});
$clock->advance(50);
is($app->query($versions), $before, 'no use has written the row of an entity');

$clock->advance(10) for 1 .. 4;
is( $app->query(
		q{SELECT (SELECT count(*) FROM sb.stored_message WHERE mailbox / 8 NOT IN (SELECT id FROM sb.stored_entity)),
		         (SELECT count(*) FROM sb.stored_rule WHERE subscription_id NOT IN (SELECT id FROM sb.stored_entity)),
		         (SELECT count(*) FROM sb.stored_grant WHERE scope NOT IN (SELECT id FROM sb.stored_entity)), sb.audit()}),
	'0|0|0|0',
	'messages, rules and grants have gone with their entities');
ok($node->log_contains(qr/sbmsg is deleting idle queue "quiet"/), 'the log tells of each deletion');

$clock->quit;
done_testing();
