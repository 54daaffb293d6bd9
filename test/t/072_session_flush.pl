# Accepting a session and leasing its messages skip the WAL flush.  All else
# waits for it, unless the entity is express.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Flush qw(start_without_standby commit_waits);
use Test::More;

my ($node, $session) = start_without_standby();
$node->query(
	q{CREATE TABLE work (n int);
	  SELECT sb.create_queue(name, requires_session => true, lock_duration => '1 h', express => name = 'fast')
	  FROM unnest('{safe, fast}'::text[]) name;
	  SELECT count(sb.send(entity, 'm', session_id => id)) FROM sb.entities, unnest('{a, a, a, b, c, d}'::text[]) id});

for my $queue (qw(safe fast))
{
	my $token = $node->query("SELECT session_token FROM sb.accept_session('$queue', 'a')");
	my $receive = "FROM sb.receive('$queue', session_token => '$token'";
	my $accept = "SELECT FROM sb.accept_session('$queue')";
	my $unless_express = $queue eq 'fast' ? 'no' : 'yes';

	for my $case (
		[ 'an accept', $accept, 'no' ],
		[ 'an accept by id', "SELECT FROM sb.accept_session('$queue', 'd')", 'no' ],
		[ 'a lease', "SELECT $receive)", 'no' ],
		[ 'a write of our own before an accept', "INSERT INTO work VALUES (1); $accept", 'yes' ],
		[ 'a send to a new session', "SELECT sb.send('$queue', 'm', session_id => 'new')", $unless_express ],
		[ 'a completion', "SELECT sb.complete(lock_token) $receive)", $unless_express ],
		[ 'receive_and_delete', "SELECT $receive, mode => 'receive_and_delete')", $unless_express ],
		[ 'a state', "SELECT sb.set_session_state('$token', 'x')", $unless_express ],
		[ 'clearing it, before an accept', "SELECT sb.set_session_state('$token', NULL); $accept", $unless_express ],
		[ 'a renewal', "SELECT sb.renew_session('$token')", $unless_express ],
		[ 'a close', "SELECT sb.close_session('$token')", $unless_express ])
	{
		is(commit_waits($session, $case->[1]), $case->[2], "on the $queue queue, $case->[0] waits: $case->[2]");
	}
}

$session->quit;
done_testing();
