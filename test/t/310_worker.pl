# The launcher and the workers: they come when needed, and are in nobody's way.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'autovacuum = off', 'sbmsg.worker_idle_timeout = 100ms');
my $launchers = q{FROM pg_stat_activity WHERE backend_type = 'sbmsg launcher'};
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'sbmsg worker'};
my $create_queue = q{SELECT sb.create_queue('q', dead_letter_on_expiry => true)};

# Only the worker moves an expired message that nobody asks for.  Reading the
# table, unlike the view, does not call the library.
sub send_expiring
{
	my ($database, $ttl) = @_;
	$node->query("SELECT sb.send('q', 'expiring', ttl => '$ttl')", $database);
	return;
}

sub all_expire
{
	my ($database) = @_;
	return $node->eventually(q{bool_and(dead_letter_reason IS NOT NULL) FROM sb.stored_message WHERE body = 'expiring'},
		$database);
}

sub worker_serves
{
	my ($database) = @_;
	send_expiring($database, '20 ms');
	return all_expire($database);
}

# Gives a worker something to do every 50 ms for a long time.
sub keep_busy
{
	my ($database) = @_;

	$node->query(
		q{SELECT sb.create_queue('busy');
		  SELECT count(sb.send('busy', 'm', delay => n * interval '50 ms')) FROM generate_series(1, 5000) n},
		$database);
	$node->wait_until("count(*) = 1 $workers AND datname = '$database'");
	return;
}

$node->query($create_queue);
ok(worker_serves('postgres'), 'a worker starts without preloading');

for my $database (qw(one two))
{
	$node->create_database($database);
	$node->query($create_queue, $database);
}
send_expiring($_, '100 ms') for qw(one two);
ok(all_expire($_), "database $_ is served too") for qw(one two);
is($node->query("SELECT count(*) $launchers"), 1, 'by one launcher');

ok($node->eventually("count(*) = 0 $workers"), 'idle workers exit');
my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $xid = $node->query($next_xid);
$node->query(q{SELECT sb.listen('q'); SELECT sb.receive('q'); CALL sb.wait('{q}', '1200 ms')});
$node->wait_until("count(*) = 0 $workers");
is($node->query($next_xid), $xid, 'an idle queue, its consumers and its worker use no transaction ids');

send_expiring('postgres', '1 s');
ok(all_expire('postgres'), 'a worker returns for what falls due later');

keep_busy('one');
for my $case ([ worker => "$workers AND datname = 'one'" ], [ launcher => $launchers ])
{
	my ($name, $processes) = @$case;
	my $pid = $node->query("SELECT pid $processes");

	$node->query("SELECT pg_terminate_backend($pid)");
	ok($node->eventually("count(*) = 1 $processes AND pid <> $pid"), "a terminated $name comes back");
	ok(worker_serves('two'), 'and the work goes on');
}

$node->query(q{SELECT sb.create_queue('kept'), sb.send('kept', 'm')}, 'one');
is($node->error_of('CREATE DATABASE copy TEMPLATE one'), '', 'a busy worker lets its database be copied');
ok($node->eventually("count(*) = 1 $workers AND datname = 'one'"), 'and returns afterwards');
is($node->take_all('kept', $_), 'm', "database $_ has the message") for qw(one copy);
ok(worker_serves('copy'), 'the copy gets a worker');

is($node->error_of('DROP DATABASE copy WITH (FORCE)'), '', 'a database can be dropped by force');
is($node->error_of('DROP DATABASE one'), '', 'a busy worker lets its database be dropped');

keep_busy('two');
$node->query(q{SELECT sb.create_queue('kept'), sb.send('kept', 'm')}, 'two');
my $veteran = $node->session('two');
$veteran->query('BEGIN; DROP EXTENSION sbmsg; SELECT pg_sleep(0.2); ROLLBACK');
is($veteran->query(q{SELECT body FROM sb.receive('kept')}), 'm', 'a rolled-back DROP EXTENSION loses nothing');
$node->query(q{SELECT sb.drop_entity('kept')}, 'two');
ok($node->eventually('count(*) = 0 FROM sb.dropped_entity', 'two'), 'and the worker carries on');

$node->query('BEGIN; DROP EXTENSION sbmsg; SELECT pg_sleep(0.2); COMMIT', 'two');
ok($node->eventually("count(*) = 0 $workers AND datname = 'two'"), 'the worker leaves after DROP EXTENSION');
$node->query("CREATE EXTENSION sbmsg; $create_queue; SELECT sb.send('q', 'new')", 'two');
is($veteran->query(q{SELECT sequence_number, body FROM sb.receive('q', mode => 'receive_and_delete')}),
	'1|new', 'a connection that knew the old installation uses the new one');
ok(worker_serves('two'), 'and so does the worker');
$veteran->quit;

# Each restart below finds a message that is due.
sub restart_with_work_due
{
	my (@settings) = @_;

	$node->restart_with('max_worker_processes = 0');
	send_expiring($_, '20 ms') for qw(postgres two);
	$node->restart_with(@settings);
	return;
}

restart_with_work_due('max_worker_processes = 8');
is($node->query("SELECT count(*) $launchers"), 0, 'without preloading, nothing starts with the server');
$node->query(q{SELECT sb.peek('q')});
ok(all_expire($_), "one call anywhere gets database $_ served") for qw(postgres two);

restart_with_work_due('max_worker_processes = 8', 'shared_preload_libraries = sbmsg');
ok(all_expire($_), "with preloading, database $_ is served without a call") for qw(postgres two);
my $pid = $node->query("SELECT pid $launchers");
$node->query("SELECT pg_terminate_backend($pid)");
ok($node->eventually("count(*) = 1 $launchers AND pid <> $pid"), 'a preloaded launcher comes back too');

restart_with_work_due('max_worker_processes = 2', 'max_logical_replication_workers = 0', 'sbmsg.worker_idle_timeout = 1h');
ok(all_expire($_), "database $_ gets its turn at a single worker slot") for qw(postgres two);

ok(!$node->log_contains(qr/ERROR|PANIC|WARNING|terminated by signal/), 'the server logged no trouble');

done_testing();
