# Shared memory holds only hints: a restart or a crash loses no message.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Test::More;

my $node = Sbmsg::Node->start_new('main');

sub wait_for_body
{
	my ($queue) = @_;
	return $node->query("SET statement_timeout = '30 s'; SELECT body FROM sb.receive('$queue', wait => '1 h')");
}

for my $mode (qw(fast immediate))
{
	$node->query(
		q{SELECT sb.drop_entity(entity) FROM sb.entities;
		  SELECT sb.create_queue(q) FROM unnest('{open, lapsing, due, sending, receiving, completing}'::text[]) q;
		  SELECT sb.send(q, 'm') FROM unnest('{open, lapsing, receiving, completing}'::text[]) q;
		  BEGIN; SELECT sb.send('sending', 'prepared'); PREPARE TRANSACTION 'send';
		  BEGIN; SELECT sb.receive('receiving'); PREPARE TRANSACTION 'receive';
		  BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('completing'); PREPARE TRANSACTION 'complete';
		  SELECT sb.send('sending', 'later')});
	create_states($node, 'postgres');

	my $open = $node->session;
	$open->query(q{BEGIN; SELECT sb.complete(lock_token) FROM sb.receive('open'); SELECT sb.send('open', 'uncommitted')});
	$node->query(q{SELECT sb.receive('lapsing', lock_duration => '300 ms'), sb.send('due', 'm', delay => '300 ms')});
	$node->stop($mode);
	$open->quit;
	$node->start;

	check_states($node, 'postgres', "every state survives a $mode stop");
	is($node->take_all('open'), 'm', 'an open transaction is undone');
	is(wait_for_body('lapsing'), 'm', 'a lock from before lapses');
	is(wait_for_body('due'), 'm', 'a schedule from before falls due');
	is($node->take_all('sending'), 'later', 'a prepared send is passed over');
	is($node->take_all($_), '', "a prepared transaction still holds its message in $_") for qw(receiving completing);

	my $waiter = $node->session;
	$waiter->query(q{SET statement_timeout = '30 s'});
	for my $case ([ 'sending', q{COMMIT PREPARED 'send'}, 'prepared' ], [ 'receiving', q{ROLLBACK PREPARED 'receive'}, 'm' ])
	{
		my ($queue, $ending, $body) = @$case;

		$waiter->begin_waiting("SELECT body FROM sb.receive('$queue', wait => '1 h')");
		$node->query($ending);
		is($waiter->result, $body, "$ending reaches a waiter");
	}
	$waiter->quit;

	$node->query(q{COMMIT PREPARED 'complete'});
	is($node->query(q{SELECT count(*) FROM sb.peek('completing')}), 0, 'a prepared completion takes effect');
	is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
}

done_testing();
