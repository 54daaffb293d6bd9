# The audit of the lanes goes on from where its budget ran out, and neither skips nor repeats a row.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting);
use Test::More;

# With two versions of each, these are more rows than two tasks pass.
my $rows = 6000;
my $node = start_for_counting();
my $snapshot = $node->session;
$snapshot->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

# The dead letter is in a later mailbox, under a lower number than any other message.
$node->query(<<"SQL");
SELECT sb.create_queue('q'), sb.send('q', 'dead');
SELECT sb.dead_letter(lock_token) FROM sb.receive('q');
SELECT count(sb.send('q', n)) FROM generate_series(1, $rows) n;
SELECT count(sb.release(lock_token)) FROM sb.receive('q', $rows);
SQL
is($node->query('SELECT sb.audit()'), 0, 'the audit raises no false alarm');

$node->query(<<'SQL');
CREATE TABLE saved AS TABLE sb.stored_message;
SELECT count(*) FROM sb.receive('q', 10000, mode => 'receive_and_delete');
SELECT count(*) FROM sb.receive('q/$deadletterqueue', mode => 'receive_and_delete');
SELECT count(*) FROM sb.receive('q');
SELECT count(*) FROM sb.receive('q/$deadletterqueue');
ALTER TABLE sb.stored_message DISABLE TRIGGER ALL;
INSERT INTO sb.stored_message TABLE saved;
SQL
is($node->query('SET client_min_messages = error; SELECT sb.audit()'), $rows + 1, 'it counts once each row that no lane covers');
is($node->query(q{SELECT count(*) FROM sb.receive('q', 10000)}), $rows, 'and they are received');

$snapshot->quit;
done_testing();
