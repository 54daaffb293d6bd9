# Copying, moving and dropping a database whose worker is busy.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'allow_in_place_tablespaces = on');
my $bystander = Sbmsg::Traffic->new($node)->start(clients => 1);

$node->query(q{CREATE TABLESPACE other LOCATION ''});
$node->create_database('shop');
create_states($node, 'shop');
my $traffic = Sbmsg::Traffic->new($node, 'shop');

# Something falls due for the worker every 20 ms, for ten minutes.
$node->query(
	q{SELECT sb.create_topic('busy'), sb.create_subscription('busy', 's');
	  SELECT count(sb.send('busy', n, subject => 'busy', delay => n * interval '20 ms'))
	  FROM generate_series(1, 30000) n}, 'shop');

sub check_busy_topic
{
	my ($database, $name) = @_;
	my $activated = q{count(*) FROM sb.stored_message WHERE subject = 'busy' AND available_at IS NULL};
	my $before = $node->query("SELECT $activated", $database);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok($node->eventually("(SELECT $activated) > $before", $database), "$name: the worker goes on");
	is($node->query(q{SELECT count(*), count(DISTINCT body) FROM sb.messages WHERE entity LIKE 'busy%'}, $database),
		'30000|30000', "$name: and has lost and repeated nothing");
	return;
}

sub while_busy
{
	my ($database, $command) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$node->worker_pid($database);
	is($node->error_of($command), '', $command);
	return;
}

for my $strategy (@{ short_or_long(['wal_log'], [qw(wal_log file_copy)]) })
{
	$traffic->start->advance->stop;
	while_busy('shop', "CREATE DATABASE $strategy TEMPLATE shop STRATEGY $strategy");
	check_busy_topic('shop', 'the original');
	check_states($node, $strategy, 'the copy has every state');
	$traffic->check('and all the traffic', database => $strategy);
	check_busy_topic($strategy, 'the copy');
}

while_busy('wal_log', 'ALTER DATABASE wal_log RENAME TO moved');
while_busy('moved', 'ALTER DATABASE moved SET TABLESPACE other');
check_busy_topic('moved', 'renamed and moved');

# The dropped database's cursors are past the messages that its successor holds.
my $oid = $node->query(q{SELECT oid FROM pg_database WHERE datname = 'moved'});
while_busy('moved', 'DROP DATABASE moved');
while_busy('shop', "CREATE DATABASE successor TEMPLATE shop OID $oid");
check_states($node, 'successor', 'a copy that takes over the oid of a dropped one has every state');
$traffic->check('and all the traffic', database => 'successor');

check_states($node, 'shop', 'what was consumed in the copies is still in the original');
$traffic->check('and so is its traffic');

$traffic->start->advance;
while_busy('shop', 'DROP DATABASE shop WITH (FORCE)');
$traffic->stop;

$bystander->advance->stop;
$bystander->check("another database's traffic noticed nothing");
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
