# At the limit on shared memory, only the call that needs more fails, and nothing is lost.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

# With "mmap", the shared area is files that can be measured.
my $node = Sbmsg::Node->start_new(
	'main',
	'log_statement = none',
	'autovacuum = off',
	'dynamic_shared_memory_type = mmap',
	'sbmsg.max_shared_memory = 4MB');
my $files = q{SELECT sum(size) FROM pg_ls_dir('pg_dynshmem') name, pg_stat_file('pg_dynshmem/' || name)};
my $health = q{FROM sb.health() WHERE check_name = 'shared_memory'};

$node->create_database('elsewhere');
my $servers_own = $node->query($files);

sub others_go_on
{
	my ($when) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	for my $database (qw(postgres elsewhere))
	{
		$node->query(q{SELECT sb.send('small', 'm')}, $database);
		is($node->query(q{SELECT count(sb.complete(lock_token)) FROM sb.receive('small')}, $database),
			1, "$when, a receive works in $database");
	}
	return;
}

sub counts
{
	return $node->query(q{SELECT entity, delivery_count, count(*) FROM sb.messages GROUP BY 1, 2 ORDER BY 1, 2});
}

$node->query(q{SELECT sb.create_queue('small')}, $_) for qw(postgres elsewhere);
others_go_on('at first');
like($node->query("SELECT ok, detail $health"), qr/^t\|sbmsg uses \d+ \w+ of the 4096 kB /, 'health gives the use and the limit');

# Neighbours with different revisions cannot share an entry, so few messages fill the ledger.
$node->query(
	q{SELECT sb.create_queue('big', max_delivery_count => 1);
	  SELECT count(sb.send('big', n)) FROM generate_series(1, 24000) n;
	  UPDATE sb.stored_message SET revision = sequence_number % 2});

sub receive_batches
{
	my ($batches) = @_;
	return qq{SELECT count(*) FROM generate_series(1, $batches) n, sb.receive('big', 1000 + 0 * n, mode => 'receive_and_delete')};
}

my $large = $node->session;
$large->query('BEGIN; ' . receive_batches(18));
$large->begin_query(receive_batches(6));
like(
	$large->error,
	qr/53200: could not receive from "big": transaction has received too many messages.*HINT: .*sbmsg\.max_shared_memory/s,
	'the call that is too large fails');
others_go_on('after that');
$large->query('ROLLBACK');
is(counts(), 'big|0|24000', 'the failure uses up no delivery');

# This transaction keeps all that it was allowed to receive.
$node->query(q{SELECT sb.alter_entity('big', max_delivery_count => 5)});
$large->query(
	q{BEGIN; DO $$ BEGIN LOOP
	      BEGIN PERFORM sb.receive('big', 50, mode => 'receive_and_delete');
	      EXCEPTION WHEN out_of_memory THEN EXIT; END;
	  END LOOP; END $$});
my $received = 24000 - $large->query('SELECT count(*) FROM sb.stored_message');
$node->query(q{SELECT count(sb.create_queue('filler' || n)) FROM generate_series(1, 20) n});
like($node->query("SELECT ok, detail $health"), qr/^f\|.*Raise the setting/, 'health reports a transaction near the limit');
others_go_on('while that is open');
$large->begin_query('SELECT 1 / 0');
like($large->error, qr/22012/, 'it fails for a reason of its own');
others_go_on('after that');
$large->query('ROLLBACK');
ok($node->eventually('used_bytes < 400000 FROM sb._shared_memory()'), 'the worker frees what the rollback left');
is(counts(), sprintf("big|0|%d\nbig|1|%d", 24000 - $received, $received), 'and each delivery counts once');
$large->quit;

# Entities may fill it to the brim.
like(
	$node->error_of(q{SELECT count(sb.create_queue('q' || n)) FROM generate_series(1, 10000) n}),
	qr/53200: sbmsg is out of shared memory.*HINT: +Raise sbmsg\.max_shared_memory/s,
	'too many entities are refused');
is($node->query("SELECT ok $health"), 't', 'and their rollback frees what they took');
$node->query(
	q{DO $$ BEGIN FOR n IN 0 .. 999 LOOP
	      BEGIN PERFORM sb.create_queue('q' || n * 10 + i) FROM generate_series(1, 10) i;
	      EXCEPTION WHEN out_of_memory THEN EXIT; END;
	  END LOOP; END $$});
cmp_ok($node->query($files) - $servers_own, '<=', 4 * 1024 * 1024, 'the area stays within the setting');
is($node->query("SELECT ok $health"), 'f', 'health reports that it is full');
others_go_on('with the area full');

$node->query(q{LOAD 'sbmsg'; ALTER SYSTEM SET sbmsg.max_shared_memory = '16MB'; SELECT pg_reload_conf()});
$node->wait_until("ok $health");
is($node->query(q{SELECT count(sb.create_queue('more' || n)) FROM generate_series(1, 100) n}),
	100, 'a higher limit needs no restart');

# After this, the worker fills the area with the first entities, and the last have no entry.
$node->query(q{SELECT count(sb.create_queue('last' || n)) FROM generate_series(1, 600) n});
$node->query(q{LOAD 'sbmsg'; ALTER SYSTEM RESET sbmsg.max_shared_memory});
$node->restart;
$node->query(q{SELECT sb.send('small', 'm')});
$node->wait_for_log(qr/\] ERROR:  (53200: )?sbmsg is out of shared memory/);
is($node->query('SELECT count(active) = (SELECT count(*) FROM sb.entities) FROM sb.stats'),
	't', 'with more entities than fit, sb.stats shows them all');
is($node->error_of(q{SELECT sb.drop_entity('last' || n) FROM generate_series(1, 600) n}), '', 'and they can be dropped');

unlike($node->background_trouble, qr/PANIC|signal|WARNING/, 'nothing crashed');

done_testing();
