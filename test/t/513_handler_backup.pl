# Handlers come through a dump, an upgrade and a failover.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Handlers qw(start_node send_all handled findings);
use Sbmsg::Scale qw(short_or_long);
use Test::More;

my $node = start_node('main');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
my $handlers = 'SELECT entity, routine, role, concurrency, timeout FROM sb.handlers ORDER BY entity';

$node->query(
	q{CREATE ROLE early; CREATE ROLE late; CREATE ROLE gone;
	  SELECT sb.grant('listen', 'public');
	  SELECT sb.create_queue(r, paused => true), sb.create_handler(r, 'obey', 2, r, '1 min'), sb.send(r, '', subject => 'dumped')
	  FROM unnest('{early, late, gone}'::text[]) r;
	  ALTER ROLE early RENAME TO renamed; DROP ROLE gone; CREATE ROLE gone});
my $before = $node->query($handlers);
$node->command_ok([ 'pg_dump', '--no-sync', "--file=$dump", 'postgres' ], 'dump');
$node->query('ALTER ROLE late RENAME TO original; CREATE DATABASE copy');

my $restorer = $node->session('copy');
$restorer->query("\\i $dump");
is($node->query($handlers, 'copy'), $before, 'a restore has the handlers, even of a role that does not exist');
$node->query('SELECT sb.alter_entity(entity, paused => false) FROM sb.handlers', 'copy');
$node->wait_until('count(role) = 2 FROM sb.stored_handler', 'copy');
like(findings($node, 'copy'), qr/wait for the connection that restored them/, 'they wait for its end');
is($node->query('SELECT count(*) FROM handled', 'copy'), 0, 'since indexes and triggers come last');

$restorer->quit;
ok($node->eventually('count(*) = 1 FROM handled', 'copy'), 'and then run');
like(findings($node, 'copy'), qr/\A.*"gone" has been dropped.*\n.*"late" does not exist.*\z/, 'if they have their roles');
$node->query('CREATE ROLE late');
ok($node->eventually('count(*) = 2 FROM handled', 'copy'), 'a role may come later');
$node->query('DROP ROLE late; CREATE ROLE late');
like(findings($node, 'copy'), qr/"late" has been dropped/, 'but only once');
$node->query('DROP DATABASE copy');

my $standby = $node->start_standby('standby');
is($standby->query(q{SELECT count(*), sum(running) FROM sb.handlers}), '3|0', 'a standby shows the handlers');
$node->query(q{SELECT sb.send('early', 'SELECT pg_sleep(3600) WHERE current_setting(''port'') = ''} . $node->port . q{''', subject => 'in_hand')});
$node->query(q{SELECT sb.alter_entity('early', paused => false)});
$node->wait_until(q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$node->wait_until('count(*) = 1 FROM handled');
$node->wait_for_catchup($standby);
$node->stop('immediate');
$standby->promote;
ok($standby->eventually('count(*) = 2 FROM handled'), 'and runs them after a failover, with no call');
is(handled($standby, 'early'), 'dumped in_hand', 'each message once');

$standby->restart_with(q{shared_preload_libraries = ''});
like(findings($standby), qr/Add sbmsg to shared_preload_libraries/, 'sb.health() says that a restart leaves them idle without preloading');
send_all($standby, 'early', 'restarted');
ok($standby->eventually('count(*) = 3 FROM handled'), 'until the first call');

if (short_or_long(0, 1))
{
	my $new = Sbmsg::Node->new('upgraded');

	$before = $standby->query($handlers);
	$new->init_for_upgrade_from($standby);
	$standby->stop;
	ok($new->upgrade_from($standby), 'pg_upgrade');
	$new->start;
	is($new->query($handlers), $before, 'keeps the handlers');
	send_all($new, 'early', 'upgraded');
	ok($new->eventually('count(*) = 4 FROM handled'), 'which run');
}

done_testing();
