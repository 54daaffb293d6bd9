# The request and reply example.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Program;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
local $ENV{PGPORT} = $node->port;


sub start
{
	my (@arguments) = @_;
	return Sbmsg::Program->start('examples/request_reply', @arguments);
}

my $quitter = start(qw(ask anyone));
$node->wait_until(q{sum(waiters) = 1 FROM sb.stats});
$node->query(q{SELECT pg_terminate_backend(unnest(waiter_pids)) FROM sb.stats});
ok(!$quitter->finish, 'an asker that loses its connection fails');
$node->wait_until(q{NOT EXISTS (SELECT FROM sb.entities WHERE temporary)});
$node->query(q{SELECT sb.send('requests', 'no reply address')});

my @askers = (start(qw(ask tea milk)), start('ask', "it's", 'jam'));
$node->wait_until(q{count(*) = 4 FROM sb.messages});
my $server = start('serve');
ok($_->finish, 'an asker succeeds') for @askers;
is_deeply([ map { $_->output } @askers ], [ "TEA\nMILK\n", "IT'S\nJAM\n" ], 'each gets its own answers');

$server->wait_for_output(qr/\n/);
is($server->output, qq{nobody waits for the answer to "anyone"\n}, 'the server gets past an asker that has gone');
ok($node->eventually(q{(SELECT count(*) FROM sb.stored_entity) = 1 AND NOT EXISTS (SELECT FROM sb.stored_message)}),
	'no reply queue or message is left');

command_fails_like([ 'examples/request_reply', 'ask' ], qr/^usage/, 'asking nothing is refused');

done_testing();
