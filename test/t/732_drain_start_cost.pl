# When a source begins to forward, the worker makes its deferred messages ready in
# tasks of a bounded size, and forwards them all in order.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting);
use Test::More;

my $count = 3000;
my $node = start_for_counting();
my $clock = Sbmsg::Clock->new($node);
my $session = $clock->session;

# The first message stays locked, and each tenth of the others is left active.
$session->query(<<"SQL");
SELECT sb.create_queue('source', lock_duration => '1 min'), sb.create_queue('destination');
SELECT count(sb.send('source', n::text)) FROM generate_series(0, $count) n;
SELECT count(CASE WHEN body::int % 10 = 0 THEN sb.release(lock_token)::text ELSE sb.defer(lock_token)::text END)
FROM sb.receive('source', $count + 1);
SELECT FROM sb.receive('source');
SELECT sb.alter_entity('source', forward_to => 'destination');
SQL

# Each task takes a transaction id as it writes.
my $before = $session->query('SELECT pg_current_xact_id()');
for (1 .. 30)
{
	last if $session->query(q{SELECT count(*) FROM sb.messages WHERE entity = 'source'}) == 1;
	$clock->advance(0);
}
cmp_ok($session->query('SELECT pg_current_xact_id()') - $before,
	'>', 2 * 0.9 * $count / 500, 'no task writes more than 500 rows, to make them ready or to forward them');
is($node->take_all('destination'), join(',', 1 .. $count), 'all but the locked message are forwarded, in order');
$clock->advance(2);
is($node->take_all('destination'), 0, 'and that one follows when its lock has lapsed');

my $receiver = $clock->session;
$session->query(q{SELECT sb.create_queue('late'); SELECT sb.send('late', 'm')});
$receiver->query(q{BEGIN; SELECT sb.defer(lock_token) FROM sb.receive('late')});
$session->query(q{SELECT sb.alter_entity('late', forward_to => 'destination')});
$clock->advance(1);
$receiver->query('COMMIT');
$clock->advance(1) for 1 .. 2;
is($node->take_all('destination'), 'm', 'so does one that an open transaction was deferring');

$clock->quit;
done_testing();
