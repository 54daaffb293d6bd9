# The audit gives a ticket to each session that has lost its own, also where that
# takes several tasks, and where one session does.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');

# The long session's only waiting message lies behind more than a task can read.
$node->query(<<'SQL');
SELECT sb.create_queue('q', requires_session => true);
SELECT count(sb.send('q', 'waiting', session_id => repeat('x', n % 100) || n)) FROM generate_series(1, 600) n;
SELECT count(sb.send('q', 'deferred', session_id => 'long')) FROM generate_series(1, 6000);
SELECT sb.send('q', 'waiting', session_id => 'long'), sb.send('q', 'waiting', session_id => ''),
       sb.send('q', 'deferred', session_id => 'all deferred'), sb.send('q', 'waiting', session_id => 'held');
SELECT sb.accept_session('q', 'held', lock_duration => '1 h');
SQL
is($node->query('SELECT sb.audit()'), 0, 'nothing is amiss at first');

$node->query(<<'SQL');
UPDATE sb.stored_message SET deferred = true WHERE body = 'deferred';
DELETE FROM sb.stored_message WHERE mailbox % 8 = 3;
SQL
is($node->query(q{SELECT count(*) FROM sb.accept_session('q')}), 0, 'without tickets, no session is on offer');

my (undef, $repairs) = $node->psql('postgres', 'SELECT sb.audit()');
is($repairs, 602, 'the audit counts each session that is not held and has a waiting message');
is($node->query('SELECT sb.audit()'), 602, 'a second audit finds no more');
is($node->query(q{SELECT count(DISTINCT session_id) FROM (SELECT (sb.accept_session('q')).session_id FROM generate_series(1, 700)) s}),
	602, 'all of them can be accepted');

done_testing();
