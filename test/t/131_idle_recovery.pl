# A restart, a restore or a promotion starts the idle time afresh.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Clock;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

# These were last used a day ago, and no worker was there to see it.
my $clock = Sbmsg::Clock->new($node, 'postgres');
$clock->session->query(
	q{SELECT sb.create_queue('q', auto_delete_on_idle => '1 h'), sb.create_topic('t', auto_delete_on_idle => '1 h');
	  SELECT sb.create_subscription('t', 's', auto_delete_on_idle => '1 h');
	  SELECT sb.send('q', 'm'), sb.send('t', 'm');
	  SELECT sb.create_queue('brief', auto_delete_on_idle => '1 s')});
$clock->quit;
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');

# The worker judges all entities in the round that starts the time of "brief".
sub check_survivors
{
	my ($server, $database, $name) = @_;

	$server->query('SELECT sb.audit()', $database);
	ok($server->eventually(q{NOT EXISTS (SELECT FROM sb.stored_entity WHERE path = 'brief')}, $database),
		"$name: idle entities are still deleted");
	is($server->query(q{SELECT string_agg(entity, ' ' ORDER BY entity) FROM sb.messages}, $database),
		'q t/subscriptions/s', "$name: but none early");
	return;
}

my $standby = $node->start_standby('standby');
$standby->query(
	q{SELECT set_clock(now() - interval '1 day');
	  SELECT sb.peek('q'), sb.peek('t/subscriptions/s'), sb.explain_route('t', 'm'), sb.explain_route('q', 'm');
	  SELECT count(*) FROM sb.entities, sb.messages;
	  TABLE sb.stats});
$standby->promote;
check_survivors($standby, 'postgres', 'promotion of a standby that was read long ago');
$standby->stop;

$node->stop('immediate');
$node->start;
check_survivors($node, 'postgres', 'restart');

$node->query('CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--dbname=restored', $dump ], 'restore');
check_survivors($node, 'restored', 'restore');

done_testing();
