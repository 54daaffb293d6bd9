# With a synchronous standby, a failover under load loses nothing acknowledged.
#
# The standby is cut off a while before the primary dies, so whatever commits
# without waiting for it in that time is really lost.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $clients = 8;
my $primary = Sbmsg::Node->start_new('node0');
my $traffic = Sbmsg::Traffic->new($primary)->add_handler;

sub configure
{
	my ($node, $setting) = @_;

	$node->append_conf('postgresql.conf', $setting);
	$node->reload;
	return;
}

sub cut_off
{
	my ($standby) = @_;

	configure($standby, q{primary_conninfo = ''});
	$standby->wait_until('count(*) = 0 FROM pg_stat_wal_receiver');
	return;
}

# Leaves work that the standby knows of, and must finish.
sub begin_work
{
	$primary->query(
		q{SELECT sb.create_queue(q, or_replace => true)
		  FROM unnest('{held, lapsing, due, open, sending, completing, forgotten, idle}'::text[]) q;
		  SELECT sb.create_topic('t', or_replace => true), sb.create_subscription('t', 's', or_replace => true);
		  SELECT sb.send(q, 'm') FROM unnest('{held, lapsing, open, completing, forgotten}'::text[]) q;
		  BEGIN; SELECT sb.send('sending', 'm'); PREPARE TRANSACTION 'send';
		  SELECT sb.create_topic('log', or_replace => true), sb.create_subscription('log', 's', stream => true, or_replace => true);
		  BEGIN; SELECT sb.send('log', 'm'); PREPARE TRANSACTION 'log';
		  SELECT sb.send('log', 'later'); SELECT sb.purge('log/subscriptions/s');
		  BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('completing'); PREPARE TRANSACTION 'complete'});
	my $token = $primary->query(q{SELECT lock_token FROM sb.receive('held', lock_duration => '1 h')});
	my $open = $primary->session;

	$open->query(q{SELECT sb.create_queue('replies', temporary => true), sb.send('replies', 'm')});
	$open->query(q{BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('open'); SELECT sb.send('open', 'uncommitted')});
	$primary->query(
		q{SELECT sb.receive('lapsing', lock_duration => '2 s');
		  SELECT sb.send('due', 'm', delay => '2 s'), sb.send('t', 'm', delay => '2 s')});
	return ($token, $open);
}

for my $round (1 .. short_or_long(1, 6))
{
	my $standby = $primary->start_standby("node$round", q{synchronous_standby_names = ''});

	configure($primary, "synchronous_standby_names = node$round");
	$primary->wait_until(q{sync_state = 'sync' FROM pg_stat_replication});
	create_states($primary, 'postgres');
	$traffic->start(node => $primary, clients => $clients)->advance;
	my ($token, $open) = begin_work();
	my $veteran = $standby->session;
	$veteran->query(q{SET statement_timeout = '60 s'; SELECT sb.peek('held')});

	cut_off($standby);
	my $lost_token = $primary->query(q{SELECT lock_token FROM sb.receive('forgotten', lock_duration => '1 h')});
	$primary->wait_until("count(*) = $clients FROM pg_stat_activity WHERE application_name = 'traffic'
		AND (wait_event = 'SyncRep' OR wait_event_type = 'Lock')");
	$primary->stop('immediate');
	$open->quit;
	$traffic->stop;
	is($primary->background_trouble, '', "round $round: the old primary logged no trouble");

	$standby->promote;
	$primary = $standby;
	$traffic->start(node => $primary);

	my $receive = sub {
		return $veteran->query(
			"SELECT body, delivery_count FROM sb.receive('$_[0]', 10, wait => '$_[1]', mode => 'receive_and_delete')");
	};
	is($receive->('lapsing', '1 h'), 'm|2', 'a lock from before lapses');
	is($receive->('due', '1 h'), 'm|1', 'a schedule from before falls due');
	is($receive->('t/subscriptions/s', '1 h'), 'm|1', 'also on a topic, which takes the worker');
	is($receive->('open', 0), 'm|1', 'an open transaction is undone');
	is($receive->('held', 0), '', 'a lock that reached the standby holds');
	is($primary->error_of("SELECT sb.renew_lock('$token'); SELECT sb.complete('$token')"), '', 'and its token is good');
	like($primary->error_of("SELECT sb.complete('$lost_token')"), qr/ERROR:  SB004/, 'one that did not is lost');
	is($receive->('forgotten', 0), 'm|1', 'and its message is not');
	is($receive->($_, 0), '', "a prepared transaction keeps its message in $_") for qw(sending completing);

	for my $case (
		[ 'idle', q{SELECT sb.send('idle', 'm')} ],
		[ 'sending', q{COMMIT PREPARED 'send'} ],
		[ 'log/subscriptions/s', q{COMMIT PREPARED 'log'} ],
		[ 'completing', q{ROLLBACK PREPARED 'complete'} ])
	{
		my ($queue, $statement) = @$case;

		$veteran->begin_waiting("CALL sb.wait('{$queue}', '1 h')");
		$primary->query($statement);
		is($veteran->result . $primary->take_all($queue), "{$queue}m", "a waiter is woken by $statement");
	}
	$veteran->quit;

	ok($primary->eventually(q{count(*) = 0 FROM sb.stored_entity WHERE path = 'replies'}),
		"a temporary queue of the old primary's is dropped");
	check_states($primary, 'postgres', 'every state survives');
	$traffic->advance->stop;
	$traffic->check('and so does the traffic');
}
is($primary->background_trouble, '', 'the last primary logged no trouble');

done_testing();
