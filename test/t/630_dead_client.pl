# A call whose client has gone takes nothing.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $other = $node->session;
my $delete = q{mode => 'receive_and_delete'};

$node->query(q{SELECT sb.create_queue('q'), sb.create_queue('s', requires_session => true)});

sub send_five
{
	my ($queue) = @_;
	$node->query("SELECT sb.send_batch('$queue', '{1,2,3,4,5}'::text[], session_id => 'a')");
	return;
}

sub untouched
{
	my ($queue) = @_;
	my $count = $node->query("SELECT count(*) FROM sb.peek('$queue') WHERE state = 'active' AND delivery_count = 0");

	$node->query("SELECT sb.purge('$queue')");
	return $count;
}

for my $case (
	[ q => "SELECT FROM sb.receive('q', 5, wait => '1 h', $delete)" ],
	[ q => q{SELECT FROM sb.receive('q', 5, wait => '1 h')} ],
	[ q => "DO \$\$ DECLARE p text[]; BEGIN CALL sb.wait('{q}', '1 h', ready => p); PERFORM sb.receive('q', 5); END \$\$" ],
	[ s => "SELECT FROM sb.accept_session('s', wait => '1 h') a, sb.receive('s', 5, $delete, session_token => a.session_token)" ])
{
	my ($queue, $wait) = @$case;
	my $doomed = $node->session;

	$doomed->begin_waiting($wait);
	$doomed->kill_client;
	$doomed->wait_for_backend_exit;
	send_five($queue);
	is(untouched($queue), 5, "the backend exits with its client: $wait");

	# The backend learns of the messages and of the client's end at the same moment.
	$doomed = $node->session;
	$doomed->begin_waiting($wait);
	kill 'STOP', $doomed->pid or die "could not stop the backend: $!\n";
	send_five($queue);
	$doomed->kill_client;
	kill 'CONT', $doomed->pid or die "could not resume the backend: $!\n";
	$doomed->wait_for_backend_exit;
	is(untouched($queue), 5, 'and takes nothing if it is woken first');
}
is($node->query('SELECT count(*) FROM sb.sessions'), 0, 'no session is left locked');

send_five('q');
$other->query('BEGIN; LOCK TABLE sb.stored_message');
my $doomed = $node->session;
$doomed->begin_blocked("SELECT FROM sb.receive('q', 5, $delete)");
$doomed->kill_client;
$other->query('COMMIT');
$doomed->wait_for_backend_exit;
is(untouched('q'), 5, 'nor does a receive that was held up by a lock');

$other->quit;
done_testing();
