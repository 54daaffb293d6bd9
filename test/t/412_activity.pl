# Waiting receivers and the background processes can be told in pg_stat_activity.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'sbmsg.worker_idle_timeout = 1h');
my $has_names = $node->query('SHOW server_version_num') >= 170_000;

sub shows
{
	my ($condition, $wait_event, $name) = @_;

	$wait_event = 'Extension' if !$has_names;
	return ok(
		$node->eventually("count(*) = 1 FROM pg_stat_activity WHERE $condition AND wait_event_type = 'Extension' AND wait_event = '$wait_event'"),
		$name);
}

$node->query(q{SELECT sb.create_queue('q'), sb.create_queue('s', requires_session => true)});
shows(q{backend_type = 'sbmsg launcher' AND datname IS NULL}, 'SbmsgLauncherMain', 'the launcher');
shows(q{backend_type = 'sbmsg worker' AND application_name = 'sbmsg worker' AND datname = 'postgres' AND state = 'idle'},
	'SbmsgWorkerMain', 'the worker');

my $session = $node->session;
for my $case (
	[ q{CALL sb.wait('{q}', '1 h')}, 'q', 'IS NULL' ],
	[ q{SELECT sb.receive('q', wait => '1 h')}, 'q', 'IS NOT NULL' ],
	[ q{SELECT sb.accept_session('s', wait => '1 h')}, 's', 'IS NOT NULL' ])
{
	my ($call, $entity, $xmin) = @$case;

	$session->begin_waiting($call);
	shows("pid IN (SELECT unnest(waiter_pids) FROM sb.stats WHERE entity = '$entity') AND state = 'active' AND backend_xmin $xmin",
		'SbmsgReceive', $call);
	$session->cancel;
	like($session->error, qr/57014/, 'until it is cancelled');
}
$session->quit;

done_testing();
