# Redrives, purges and reads of sb.stats amid random traffic account for every message.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Scale qw(seed short_or_long);
use Test::More;

my $seed = seed();
my $transactions = short_or_long(300, 10_000);
my $node = Sbmsg::Node->start_new('main', 'log_statement = none', 'jit = off');

$node->query(slurp_file('test/pgtap/include/stats.psql'));
$node->query(<<'SQL');
SELECT sb.create_queue('q', max_delivery_count => 2, lock_duration => '1 h');
CREATE TABLE journal (event text, messages bigint);
CREATE TABLE completed (message_id text PRIMARY KEY);
CREATE PROCEDURE act(action integer, is_undone boolean) LANGUAGE plpgsql AS $$
BEGIN
    CASE action
    WHEN 1, 2 THEN
        INSERT INTO journal SELECT 'sent', count(*) FROM sb.send_batch('q', '{a, b, c, d, e}'::text[]);
    WHEN 3 THEN
        INSERT INTO completed SELECT message_id FROM sb.receive('q', 5), sb.complete(lock_token);
    WHEN 4 THEN
        PERFORM sb.abandon(lock_token) FROM sb.receive('q', 5);
    WHEN 5 THEN
        PERFORM sb.dead_letter(lock_token) FROM sb.receive('q', 5);
    WHEN 6 THEN
        INSERT INTO journal SELECT 'redriven', sb.redrive('q/$deadletterqueue');
    WHEN 7 THEN
        INSERT INTO journal SELECT 'purged', sb.purge('q', max_messages => 2) + sb.purge('q/$deadletterqueue', max_messages => 2);
    ELSE
        ASSERT (SELECT least(active, locked, dead_lettered, size_bytes) >= 0 FROM sb.stats);
    END CASE;
    IF is_undone THEN
        ROLLBACK;
    END IF;
END
$$;
CREATE FUNCTION total(kind text) RETURNS numeric RETURN (SELECT sum(messages) FROM journal WHERE event = kind);
SQL

$node->pgbench("--no-vacuum --client=4 --transactions=$transactions --random-seed=$seed",
	0, [qr/failed transactions: 0 /], [qr/\A(?!.*error)/s], 'no message is completed twice',
	{ traffic => "\\set action random(1, 8)\n\\set chance random(1, 5)\nCALL act(:action, :chance = 1);\n" });

is($node->query(q{SELECT total('redriven') > 0 AND total('purged') > 0}), 't', 'some were redriven, and some purged');
is($node->query(q{SELECT total('sent') - total('purged') - count(*) FROM completed}),
	$node->query('SELECT count(*) FROM sb.messages'), 'the others are still there');
ok($node->eventually(q{disagreement() = ''}), 'sb.stats counts them');
ok( $node->eventually(
		q{(sent_total, completed_total) = (total('sent'), (SELECT count(*) FROM completed))
		  AND dead_lettered_total >= total('redriven') + dead_lettered FROM sb.stats}),
	'and its totals are those of the commits');
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');

done_testing();
