# Connections come and go, creating, joining and leaving the same few entities.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(seed short_or_long);
use Test::More;

my $seed = seed();
my $connections = short_or_long(25, 1000);
my $node = Sbmsg::Node->start_new('main', 'log_statement = none');

# The holder of "sole" or "mine" takes an advisory lock, which a second holder could not get.
$node->query(<<'SQL');
SELECT sb.create_topic('t'), sb.create_subscription('t', 'sole', shared => false);
CREATE TABLE done (action integer);
CREATE PROCEDURE act(action integer, is_undone boolean) LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        CASE action
        WHEN 1 THEN
            PERFORM sb.create_subscription('t', 'shared', durable => false, if_not_exists => true);
            ASSERT EXISTS (SELECT FROM sb.entities WHERE entity = 't/subscriptions/shared');
        WHEN 2 THEN
            PERFORM sb.receive('t/subscriptions/shared', 5, mode => 'receive_and_delete');
        WHEN 3 THEN
            PERFORM sb.detach('t/subscriptions/shared');
        WHEN 4 THEN
            PERFORM sb.receive('t/subscriptions/sole', 100, mode => 'receive_and_delete');
            ASSERT pg_try_advisory_lock(1), 'two consumers of an unshared subscription';
            PERFORM pg_sleep(0.002), pg_advisory_unlock(1);
            PERFORM sb.detach('t/subscriptions/sole');
        WHEN 5 THEN
            PERFORM sb.create_queue('mine', temporary => true, if_not_exists => true);
            PERFORM sb.receive('mine');
            ASSERT pg_try_advisory_xact_lock(2), 'two owners of a temporary queue';
        WHEN 6 THEN
            PERFORM sb.send('mine', 'm');
        ELSE
            PERFORM sb.send('t', 'm');
        END CASE;
        IF is_undone THEN
            RAISE 'undo';
        END IF;
        INSERT INTO done VALUES (action);
    EXCEPTION WHEN SQLSTATE 'SB001' OR SQLSTATE 'SB010' OR raise_exception THEN
        ASSERT action <> 1 OR SQLSTATE = 'P0001', SQLERRM;
    END;
END
$$;
SQL

my $step = "\\set action random(1, 7)\n\\set chance random(1, 5)\nCALL act(:action, :chance = 1);\n";
$node->pgbench("--no-vacuum --connect --client=4 --transactions=$connections --random-seed=$seed",
	0, [qr/failed transactions: 0 /], [qr/\A(?!.*error)/s], 'no call fails in another way', { churn => $step x 8 });

is($node->query('SELECT count(DISTINCT action) FROM done'), 7, 'each kind of call has succeeded');
ok( $node->eventually(
		q{count(*) = 2 AND NOT EXISTS (SELECT FROM sb.stored_message WHERE mailbox / 8 NOT IN (SELECT id FROM sb.stored_entity))
		  FROM sb.stored_entity}),
	'nothing outlives the connections');
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');

done_testing();
