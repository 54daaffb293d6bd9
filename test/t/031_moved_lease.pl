# Wherever a leased row has moved, and whatever lies in its old place, a token
# settles its own message and no other.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('moved_lease', 'autovacuum = off', 'max_worker_processes = 0');
my $holder = $node->session;
my $count = 300;

my $fill = "SELECT count(sb.send('QUEUE', repeat('x', 500))) FROM generate_series(1, $count);";
my $complete_elsewhere = 'SELECT sb.complete(lock_token) FROM leased;';
my $lease_others = $fill =~ s/QUEUE/other/r . "SELECT count(*) FROM sb.receive('other', $count);";
my $reinstall = <<~'SQL';
	DROP EXTENSION IF EXISTS sbmsg;
	CREATE EXTENSION sbmsg;
	SELECT sb.create_queue('q', lock_duration => '1 h'), sb.create_queue('other', lock_duration => '1 h');
	SQL

# Each case has the tokens that must be lost, and the messages that must be left.
for my $case (
	[ 'left alone', '', 0, 0 ],
	[ 'renewed elsewhere', 'SELECT sb.renew_lock(lock_token) FROM leased', 0, 0 ],
	[ 'renewed and pruned', 'SELECT sb.renew_lock(lock_token) FROM leased; VACUUM sb.stored_message', 0, 0 ],
	[ 'rewritten among others', "$lease_others VACUUM FULL sb.stored_message", 0, $count ],
	[ 'completed elsewhere', $complete_elsewhere, $count, 0 ],
	[ 'truncated away', "$complete_elsewhere VACUUM (TRUNCATE) sb.stored_message", $count, 0 ],
	[ 'replaced by others', "$complete_elsewhere VACUUM sb.stored_message; $lease_others", $count, $count ],
	[ 'numbered alike in a new installation', "$reinstall $lease_others", $count, $count ],
	[
		'received again elsewhere',
		"SELECT sb.abandon(lock_token) FROM leased; SELECT count(*) FROM sb.receive('q', $count)",
		$count, $count
	])
{
	my ($name, $meanwhile, $lost, $left) = @$case;

	$node->query("$reinstall DROP TABLE IF EXISTS leased;" . $fill =~ s/QUEUE/q/r);
	$holder->query("CREATE TABLE leased AS SELECT lock_token FROM sb.receive('q', $count)");
	$node->query($meanwhile);
	is($holder->query('SELECT cardinality(sb.complete_batch(array_agg(lock_token))) FROM leased'), $lost, "$name: tokens lost");
	is($node->query('SELECT count(*) FROM sb.messages'), $left, "$name: messages left");
}

$holder->quit;
done_testing();
