# The request and reply example.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
local $ENV{PGPORT} = $node->port;

my @programs;

END
{
	local $? = $?;
	$_->{harness}->kill_kill(grace => 1) for @programs;
}

sub start
{
	my (@arguments) = @_;
	my $program = { output => '' };

	$program->{harness} = IPC::Run::start([ 'examples/request_reply', @arguments ],
		'&>', \$program->{output}, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	push @programs, $program;
	return $program;
}

my $quitter = start(qw(ask anyone));
$node->wait_until(q{sum(waiters) = 1 FROM sb.stats});
$node->query(q{SELECT pg_terminate_backend(unnest(waiter_pids)) FROM sb.stats});
ok(!$quitter->{harness}->finish, 'an asker that loses its connection fails');
$node->wait_until(q{NOT EXISTS (SELECT FROM sb.entities WHERE temporary)});
$node->query(q{SELECT sb.send('requests', 'no reply address')});

my @askers = (start(qw(ask tea milk)), start('ask', "it's", 'jam'));
$node->wait_until(q{count(*) = 4 FROM sb.messages});
my $server = start('serve');
ok($_->{harness}->finish, 'an asker succeeds') for @askers;
is_deeply([ map { $_->{output} } @askers ], [ "TEA\nMILK\n", "IT'S\nJAM\n" ], 'each gets its own answers');

$server->{harness}->pump until $server->{output} =~ /\n/;
is($server->{output}, qq{nobody waits for the answer to "anyone"\n}, 'the server gets past an asker that has gone');
ok($node->eventually(q{(SELECT count(*) FROM sb.stored_entity) = 1 AND NOT EXISTS (SELECT FROM sb.stored_message)}),
	'no reply queue or message is left');

command_fails_like([ 'examples/request_reply', 'ask' ], qr/^usage/, 'asking nothing is refused');

done_testing();
