# sb.stats with prepared transactions, large entities, waiters, restarts and a standby.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::States qw(create_states);
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'jit = off');

$node->query(slurp_file('test/pgtap/include/stats.psql'));
create_states($node, 'postgres');
$node->query(q{SELECT sb.create_queue('q', lock_duration => '1 h'); SELECT sb.send_batch('q', '{a, b, c, d, e}'::text[])});

sub agrees
{
	my ($server, $name) = @_;
	return is($server->query('SELECT disagreement() || disagreement()'), '', $name);
}

for my $end ('COMMIT', 'ROLLBACK')
{
	for my $work (q{sb.send('q', 'm')}, q{sb.receive('q')}, q{sb.dead_letter(lock_token) FROM sb.receive('q')}, q{sb.purge('q', max_messages => 1)})
	{
		$node->query("BEGIN; SELECT $work; PREPARE TRANSACTION 'p'");
		agrees($node, "prepared: $work");
		$node->query("$end PREPARED 'p'");
		agrees($node, "and after $end PREPARED");
	}
}

my @waiters = map { $node->session } 1 .. 2;
$node->query(q{SELECT sb.create_queue('empty')});
$waiters[0]->begin_waiting(q{CALL sb.wait('{empty, empty/$deadletterqueue}', '1 h')});
$waiters[1]->begin_waiting(q{SELECT count(*) FROM sb.receive('empty', wait => '1 h')});
is($node->query(q{SELECT waiters, pid FROM sb.stats, unnest(waiter_pids) pid ORDER BY pid}),
	join("\n", map { "2|$_" } sort { $a <=> $b } map { $_->pid } @waiters), 'each waiter is counted once');
$node->query('SELECT pg_cancel_backend(unnest(waiter_pids)) FROM sb.stats');
like($_->error, qr/57014/, 'a waiter is cancelled') for @waiters;
is($node->query('SELECT sum(waiters) FROM sb.stats'), 0, 'and no longer counted');
$_->quit for @waiters;

$node->query('CREATE ROLE watcher IN ROLE pg_monitor; CREATE ROLE manager; CREATE ROLE peeker; CREATE ROLE sender');
$node->query(q{SELECT sb.grant('manage', 'manager', 'q'), sb.grant('peek', 'peeker', 'q'), sb.grant('send', 'sender')});
is(join(' ', map { $node->query("SET ROLE $_; SELECT count(*) FROM sb.stats") } qw(watcher manager peeker sender)),
	$node->query('SELECT count(*) FROM sb.entities') . ' 1 1 0',
	'a monitor sees every entity, and others those that they may peek at');

# Too large to count at each read.
my $large = q{SELECT active, locked, dead_lettered, is_exact FROM sb.stats WHERE entity = 'large'};
$node->query(q{SELECT sb.create_queue('large', lock_duration => '1 h')});
$node->query(q{SELECT count(sb.send('large', 'm')) FROM generate_series(1, 21000)});
is( $node->query(
		qq{SELECT FROM sb.receive('large', 5);
		   SELECT sb.dead_letter(lock_token) FROM sb.receive('large') \\gset
		   $large}),
	'20994|5|1|f',
	'a large entity is estimated from the commits');
ok($node->eventually(q{is_exact FROM sb.stats WHERE entity = 'large'}), 'until the worker has counted it');
$node->query(
	q{SELECT FROM sb.receive('large', 7, lock_duration => '10 ms');
	  BEGIN; SELECT sb.send('large', 'm'); PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'});
ok($node->eventually(q{is_exact AND (active, locked) = (20994, 5) FROM sb.stats WHERE entity = 'large'}),
	'which also makes up for lapsed locks and for a prepared transaction that was rolled back');

$node->query(q{BEGIN; SELECT sb.send('q', 'm'); PREPARE TRANSACTION 'p'});
$node->stop('immediate');
$node->start;
is($node->query($large), '20994|5|1|t', 'the first read after a crash counts');
agrees($node, 'all entities agree');
is($node->query('SELECT sum(sent_total + received_total), max(last_received_at) FROM sb.stats'), '0|', 'the totals start again');
$node->query(q{COMMIT PREPARED 'p'; SELECT sb.purge('large', max_messages => 20000)});
ok($node->eventually(q{disagreement() = ''}), 'a transaction that was prepared before it is noticed');

my $standby = $node->start_standby('standby');
agrees($standby, 'a standby agrees');
$node->query(q{SELECT sb.send('empty', 'm'), sb.purge('states') FROM sb.receive('q')});
$node->wait_for_catchup($standby);
my $with_rows = 'WHERE entity NOT IN (TABLE logged) ORDER BY 1';
is($standby->query("SELECT * FROM reported $with_rows"), $node->query("SELECT * FROM counted $with_rows"), 'and follows the primary');
is($standby->query('SELECT bool_and(is_exact), sum(sent_total) FROM sb.stats'), 't|0', 'exactly, but without totals');
$standby->promote;
$standby->query(q{SELECT sb.send('empty', 'm')});
ok($standby->eventually(q{disagreement() = ''}), 'and goes on after a promotion');

# With no worker, nothing is written when a lock lapses.
$standby->stop;
$node->restart_with('max_worker_processes = 0');
$node->query(
	q{SELECT sb.create_queue('s', requires_session => true), sb.send('s', 'm', session_id => 'a');
	  SELECT session_token FROM sb.accept_session('s') \gset
	  SELECT FROM sb.receive('s', session_token => :'session_token');
	  SELECT disagreement(), sb.renew_session(:'session_token', '10 ms'), pg_sleep(0.02)});
agrees($node, "a session's messages are no longer locked once it has lapsed");
$node->query(q{ALTER TABLE sb.stored_message DISABLE TRIGGER ALL; DELETE FROM sb.stored_message WHERE session_id = 'a' AND body = 'm'});
like($node->query('SELECT disagreement()'), qr/reported \(s,/, 'a change with the triggers off goes unnoticed');
$node->query('SELECT sb.reset_hints()');
agrees($node, 'until sb.reset_hints()');

done_testing();
