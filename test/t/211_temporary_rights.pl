# Any role that holds some right may send to a temporary entity, and do no more.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my @holders = qw(sender listener subscriber creator member);

$node->query("CREATE ROLE $_") for @holders, qw(asker stranger);
$node->query(
	q{SELECT sb.create_queue('q'), sb.create_topic('t'), sb.create_subscription('t', 's');
	  SELECT sb.grant('send', 'sender', 'q'), sb.grant('listen', 'listener', 'q'), sb.grant('create', 'creator'),
	         sb.grant('listen', 'subscriber', 't/subscriptions/s'), sb.grant('create', 'asker');
	  GRANT listener TO member});

my $asker = $node->session;
$asker->query(
	q{SET ROLE asker;
	  SELECT sb.create_queue('replies', temporary => true), sb.create_queue('idle', auto_delete_on_idle => '1 h');
	  SELECT sb.create_topic('news', temporary => true), sb.create_subscription('news', 's')});

sub refused
{
	my ($role, $call) = @_;
	return like($node->error_of("SET ROLE $role; SELECT $call"), qr/42501/, "$role cannot $call");
}

$node->query("SET ROLE $_; SELECT sb.send('replies', '$_'), sb.send('news', '$_')") for @holders;
is($asker->query("SELECT string_agg(body, ' ') FROM sb.receive('$_', 10)"), "@holders", "any right will do to send to $_")
  for qw(replies news/subscriptions/s);
is($node->query(q{SELECT sb.has_right('send', 'replies', 'listener'), sb.has_right('send', 'replies', 'stranger')}),
	't|f', 'sb.has_right agrees');

my $scheduled = $asker->query(q{SELECT sb.send('replies', 'later', delay => '1 h')});
refused('listener', "sb.cancel_scheduled('replies', $scheduled)");
refused('stranger', q{sb.send('replies', 'm')});
refused('listener', $_)
  for q{sb.peek('replies')}, q{sb.drop_entity('replies')}, q{sb.send('idle', 'm')},
  q{sb.send('q', 'm', via => 'replies')}, q{sb.create_queue(temporary => true)},
  q{sb.create_subscription('t', 'mine', durable => false)};
refused('creator', q{sb.create_queue('tap', forward_to => 'replies')});
is($node->query(q{SET ROLE listener; SELECT count(*) FROM sb.messages WHERE entity = 'replies'}), 0, 'nor read the replies');

$node->query(q{SELECT sb.grant('send', 'member', 'replies'), sb.grant('send', 'member', 'news')});
for my $forward ([ 'replies', 'replies' ], [ 'news/subscriptions/s', 'news' ])
{
	my ($source, $entry) = @$forward;

	for my $setting (qw(forward_to forward_dead_letters_to))
	{
		$node->query("SELECT sb.alter_entity('$source', $setting => 'q')");
		refused('subscriber', "sb.send('$entry', 'into q by $setting')");
		is($node->error_of("SET ROLE member; SELECT sb.send('$entry', 'm')"), '', 'but a role with the right can');
		$node->query("SELECT sb.alter_entity('$source', reset => '{$setting}')");
	}
}

$node->query(q{SELECT sb.revoke('send', 'sender', 'q')});
refused('sender', q{sb.send('replies', 'm')});

$asker->quit;
ok($node->eventually(q{NOT EXISTS (SELECT FROM sb.grants WHERE entity = 'replies')}), "the creator's grant goes with the queue");

done_testing();
