# Shared memory holds only hints: a restart or a crash loses no message.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Test::More;

my $node = Sbmsg::Node->start_new('main');

sub wait_for_delivery
{
	my ($queue) = @_;
	return $node->query(
		"SET statement_timeout = '30 s'; SELECT body, delivery_count FROM sb.receive('$queue', wait => '1 h')");
}

for my $mode (qw(fast immediate))
{
	$node->query(
		q{SELECT sb.drop_entity(entity) FROM sb.entities WHERE kind <> 'subscription';
		  SELECT sb.create_queue(q) FROM unnest('{open, lapsing, due, sending, receiving, completing}'::text[]) q;
		  SELECT sb.send(q, 'm') FROM unnest('{open, lapsing, receiving, completing}'::text[]) q;
		  BEGIN; SELECT sb.send('sending', 'prepared'); PREPARE TRANSACTION 'send';
		  BEGIN; SELECT sb.receive('receiving'); PREPARE TRANSACTION 'receive';
		  BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('completing'); PREPARE TRANSACTION 'complete';
		  SELECT sb.create_topic('log'), sb.create_subscription('log', 's', stream => true);
		  BEGIN; SELECT sb.send('log', 'prepared'); PREPARE TRANSACTION 'publish';
		  SELECT sb.send('sending', 'later')});
	create_states($node, 'postgres');

	my $open = $node->session;
	$open->query(q{BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('open'); SELECT sb.send('open', 'uncommitted')});
	$open->query(q{SELECT sb.send('log', 'uncommitted')});
	$node->query(q{SELECT sb.send('log', 'read'), sb.send('log', 'unread')});
	is($node->query(q{SELECT body FROM sb.receive('log/subscriptions/s', mode => 'receive_and_delete')}),
		'read', 'a stream passes a prepared send and an open one');
	$node->query(q{SELECT sb.receive('lapsing', lock_duration => '1 s'), sb.send('due', 'm', delay => '1 s')});
	$node->stop($mode);
	$open->quit;
	$node->start;

	is(wait_for_delivery('lapsing'), 'm|2', 'a lock from before lapses');
	is(wait_for_delivery('due'), 'm|1', 'a schedule from before falls due');
	check_states($node, 'postgres', "every state survives a $mode stop");
	is($node->take_all('open'), 'm', 'an open transaction is undone');
	is($node->take_all('sending'), 'later', 'a prepared send is passed over');
	is($node->take_all('log/subscriptions/s'), 'unread', 'a stream goes on from its position');
	is($node->take_all($_), '', "a prepared transaction still holds its message in $_") for qw(receiving completing);

	my $waiter = $node->session;
	$waiter->query(q{SET statement_timeout = '30 s'});
	for my $case (
		[ 'sending', q{COMMIT PREPARED 'send'}, 'prepared' ],
		[ 'log/subscriptions/s', q{COMMIT PREPARED 'publish'}, 'prepared' ],
		[ 'receiving', q{ROLLBACK PREPARED 'receive'}, 'm' ])
	{
		my ($queue, $ending, $body) = @$case;

		$waiter->begin_waiting("SELECT body FROM sb.receive('$queue', wait => '1 h', mode => 'receive_and_delete')");
		$node->query($ending);
		is($waiter->result, $body, "$ending reaches a waiter");
	}
	$waiter->quit;

	$node->query(q{COMMIT PREPARED 'complete'});
	is($node->query(q{SELECT count(*) FROM sb.peek('completing')}), 0, 'a prepared completion takes effect');
	is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
}

# Nobody calls for this queue after the restart, so only the worker can act.
$node->append_conf('postgresql.conf', 'shared_preload_libraries = sbmsg');
$node->query(
	q{SELECT sb.create_queue('last_try', max_delivery_count => 1), sb.send('last_try', 'last');
	  SELECT sb.receive('last_try', lock_duration => '1 s')});
$node->restart;
ok($node->eventually(q{dead_letter_reason IS NOT NULL FROM sb.stored_message WHERE body = 'last'}),
	'a last lock from before a restart ends in the dead-letter queue');

done_testing();
