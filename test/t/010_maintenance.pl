# Rewriting the tables and their indexes, and reading them on a standby.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Test::More;

my $node = Sbmsg::Node->start_new('main');
$node->query(q{SELECT sb.create_queue('q')});

my $veteran = $node->session;
my $round_trip = q{SELECT sb.send('q', 'm') \gset
	SELECT body FROM sb.receive('q', 10, mode => 'receive_and_delete')};
$veteran->query($round_trip);

for my $command (
	'VACUUM FULL sb.stored_message, sb.stored_entity',
	'CLUSTER sb.stored_message USING stored_message_pkey',
	'REINDEX SCHEMA CONCURRENTLY sb')
{
	create_states($node, 'postgres');
	$veteran->begin_waiting(q{CALL sb.wait('{q}', '1 h')});
	$node->query($command);
	$node->query(q{SELECT sb.send('q', 'first')});
	is($veteran->result, '{q}', "a waiter does not hold up $command");
	is($veteran->query($round_trip), "first\nm", 'and its connection works afterwards');
	check_states($node, 'postgres', "every state survives $command");
}

# An old snapshot stops REINDEX after it has filled the new indexes.
my $blocker = $node->session;
my $reindex = $node->session;
$blocker->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$reindex->begin_query('REINDEX TABLE CONCURRENTLY sb.stored_message');
$node->wait_until(q{phase = 'waiting for old snapshots' FROM pg_stat_progress_create_index});
$veteran->query(q{SELECT sb.send('q', 'meanwhile')});
create_states($node, 'postgres');
$blocker->query('COMMIT');
$reindex->result;
is($node->take_all('q'), 'meanwhile', 'a send during REINDEX CONCURRENTLY reaches the new index');
check_states($node, 'postgres', 'so do messages in every state');
$_->quit for $veteran, $blocker, $reindex;

$node->backup('backup');
my $standby = bless PostgreSQL::Test::Cluster->new('standby'), 'Sbmsg::Node';
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'shared_preload_libraries = sbmsg');
$standby->start;
create_states($node, 'postgres');
$node->wait_for_catchup($standby);

my $peek = q{SELECT * FROM sb.peek('states'); SELECT * FROM sb.peek('states/$deadletterqueue')};
is($standby->query(q{SELECT string_agg(state, ',') FROM sb.peek('states')}),
	'locked,deferred,scheduled,active,active,scheduled', 'peek works on a standby');
is($standby->query($peek), $node->query($peek), 'and shows what the primary does');
is($standby->query('TABLE sb.messages ORDER BY 1, 2'), $node->query('TABLE sb.messages ORDER BY 1, 2'),
	'as does the view');
like($standby->error_of($_), qr/ERROR:  25006/, "a standby refuses $_")
  for q{SELECT sb.send('q', 'm')}, q{SELECT sb.receive('states')}, q{CALL sb.wait('{q}', '1 s')},
  q{SELECT sb.listen('q')};

my $reader = $standby->session;
$reader->query(q{SELECT sb.peek('q')});
$node->query(q{SELECT sb.drop_entity('q'); SELECT sb.create_queue('q'); SELECT sb.send('q', 'replaced')});
$node->wait_for_catchup($standby);
is($reader->query(q{SELECT body FROM sb.peek('q')}), 'replaced', 'a standby notices that a queue was replaced');

$node->stop;
$standby->promote;
is($reader->query($round_trip), "replaced\nm", 'a connection goes on through a promotion');
$reader->quit;
check_states($standby, 'postgres', 'every state survives a promotion');
$standby->query(q{SELECT sb.send('q', 'm', ttl => '10 ms')});
ok($standby->eventually(q{count(*) = 0 FROM sb.messages WHERE entity = 'q'}), 'and the worker starts');

done_testing();
