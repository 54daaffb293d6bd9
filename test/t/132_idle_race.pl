# Calls that come while the worker is in the middle of deleting an idle entity.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');
my $clock = Sbmsg::Clock->new($node, 'postgres');
my ($app, $gate, $worker) = map { $clock->session } 1 .. 3;

# The gate holds up each deletion just before its end.
$node->add_gate('sb.dropped_entity', 'id');

sub begin_deleting
{
	my ($creation) = @_;

	$app->query("SELECT $creation");
	$clock->advance(0);
	$clock->set_forward(60);
	$gate->query('SELECT pg_advisory_lock(1)');
	$worker->begin_blocked('CALL worker_round()');
	return;
}

sub refused
{
	my ($call) = @_;

	return like($app->error_of("SELECT $call"), qr/SB001/, "$call finds it gone");
}

begin_deleting(q{sb.create_queue('q', auto_delete_on_idle => '1 h'), sb.send('q', 'old'), sb.create_queue('source', forward_to => 'q')});
refused($_) for q{sb.send('q', 'm')}, q{sb.receive('q')};
is($app->query(q{SELECT FROM sb.send('source', 'late'); SELECT body FROM sb.peek('source/$deadletterqueue')}),
	'late', 'a forward is dead-lettered, not lost');
$app->query(q{SET client_min_messages = warning});
$app->begin_blocked(q{SELECT sb.create_queue('q', if_not_exists => true); SELECT sb.send('q', 'new') > 0});
$gate->query('SELECT pg_advisory_unlock(1)');
is($app->result, "q\nt", 'making sure that it exists waits, and creates it again');
$worker->result;
is($node->take_all('q'), 'new', 'empty');

begin_deleting(q{sb.create_topic('t', auto_delete_on_idle => '1 h'), sb.create_subscription('t', 's'), sb.send('t', 'kept')});
refused($_) for q{sb.send('t', 'm')}, q{sb.receive('t/subscriptions/s')};
$worker->cancel;
like($worker->error, qr/57014/, 'a deletion can fail');
is($node->take_all('t/subscriptions/s'), 'kept', 'and the entity then works again, with its messages');

$clock->quit;
done_testing();
