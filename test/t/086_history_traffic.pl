# Subscriptions that start in the past, beside busy senders, get each message once and in order.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Program;
use Sbmsg::Scale qw(seed short_or_long);
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'log_statement = none');
my $script = PostgreSQL::Test::Utils::tempdir() . '/send.sql';
my $subscriptions = short_or_long(8, 60);
my $admin = $node->session;

$admin->query(<<~'SQL');
	SELECT sb.create_topic('t', retain => '1 day');
	CREATE TABLE sent (sender text, number bigint);
	CREATE TABLE got (place serial, entity text, sender text, number bigint);
	CREATE TABLE go AS SELECT;
	CREATE PROCEDURE take(path text) LANGUAGE sql AS $$
	    INSERT INTO got (entity, sender, number)
	    SELECT entity, body, enqueued_sequence_number FROM sb.receive(path, 10000, mode => 'receive_and_delete')
	$$;
	SQL

# The division by zero ends a client once it is told to stop.
append_to_file($script, <<~'SQL');
	\set pause random(0, 8000)
	SELECT 1 / count(*) FROM go;
	BEGIN;
	INSERT INTO sent VALUES (:client_id, sb.send('t', :client_id::text));
	\sleep :pause us
	\if :pause % 10 = 0
	ROLLBACK;
	\else
	COMMIT;
	\endif
	SQL
my $senders = Sbmsg::Program->start(qw(pgbench --no-vacuum --client=4 --transactions=10000000),
	'--random-seed=' . seed(), "--file=$script", $node->connstr('postgres'));

for my $n (1 .. $subscriptions)
{
	$node->wait_until('count(*) > 10 + ' . $admin->query('SELECT count(*) FROM sent') . ' FROM sent');
	$admin->query(<<~SQL);
		BEGIN;
		SELECT sb.create_subscription('t', 's$n', start_at => '-infinity'), pg_sleep(0.02);
		COMMIT;
		SQL
	$admin->query("CALL take('t/subscriptions/s$n')") for 1 .. 5;
}
$admin->query('DELETE FROM go');
$senders->finish;
like($senders->output, qr/(?:division by zero.*){4}/s, 'the senders ran until they were stopped');

$node->wait_until(q{NOT EXISTS (SELECT FROM sb.log_position p JOIN sb.stored_entity e ON e.id = p.reader / 8 WHERE kind = 'subscription')});
$admin->query("CALL take('t/subscriptions/s$_')") for 1 .. $subscriptions;
is( $admin->query(<<~'SQL'), $subscriptions, 'each has all that was committed, once, and in the order of each sender');
	SELECT count(*)
	FROM (SELECT array_agg(number ORDER BY sender, place) AS numbers FROM got GROUP BY entity) each
	WHERE numbers = (SELECT array_agg(number ORDER BY sender, number) FROM sent)
	SQL
is($admin->query('SELECT sb.audit()'), 0, 'the audit finds nothing');
$admin->quit;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
