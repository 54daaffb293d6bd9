# Memory stays flat, however many calls a transaction or a connection makes.
#
# Memory in use is counted to the byte, after a warm-up, so that the smallest
# allocation shows if each call leaks one.  The long form makes a million calls.

use strict;
use warnings FATAL => 'all';

use List::Util qw(min);
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Test::More;

plan skip_all => 'the sanitizer changes what memory contexts hold' if $ENV{SBMSG_TEST_SANITIZED};

my $calls = short_or_long(10_000, 1_000_000);

# Caches settle by less than this, and a leak of 8 bytes a call exceeds it.
my $tolerance = 32 * 1024;

# With "mmap", the shared area is files that can be measured.
my $node = Sbmsg::Node->start_new(
	'main',
	'log_statement = none',
	'jit = off',
	'autovacuum = off',
	'max_wal_size = 2GB',
	'wal_log_hints = off',
	'dynamic_shared_memory_type = mmap',
	'sbmsg.worker_idle_timeout = 1h');
my $session = $node->session;

$session->query(<<'SQL');
SELECT sb.create_queue('q'), sb.create_queue('far'), sb.create_queue('cycle', max_delivery_count => 100);
SELECT sb.create_topic('t', duplicate_window => '1 h', max_size_bytes => 1000000000000);
SELECT sb.create_subscription('t', 's', filter => $$n >= 0 AND sys.Label LIKE 's%'$$, body_filter => '$.n >= 0',
                              action => 'SET n = n + 1', forward_to => 'far');
SELECT sb.create_topic('timed'), sb.create_subscription('timed', 's', default_ttl => '1 ms');

CREATE FUNCTION memory() RETURNS bigint LANGUAGE sql AS 'SELECT sum(used_bytes) FROM pg_backend_memory_contexts';

-- Each returns the growth from a tenth of the way to the end.
CREATE FUNCTION in_one_statement(call text, calls int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    samples bigint[];
BEGIN
    EXECUTE format('SELECT array_agg(memory()) FILTER (WHERE %s IS NOT NULL AND n IN ($1 / 20, $1 / 10, $1))
                    FROM (SELECT generate_series(1, $1)) s (n)', call) INTO samples USING calls;
    RETURN samples[3] - samples[2];
END $$;

CREATE FUNCTION in_a_loop(calls int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    samples bigint[];
BEGIN
    FOR n IN 1 .. calls LOOP
        PERFORM sb.send('q', n);
        IF n IN (calls / 20, calls / 10, calls) THEN
            samples := samples || memory();
        END IF;
    END LOOP;
    RETURN samples[3] - samples[2];
END $$;
SQL

sub is_flat
{
	my ($growth, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($growth =~ /^-?\d+$/ && $growth < $tolerance, "$name: $growth bytes of growth");
}

is_flat($session->query("SELECT in_one_statement(\$\$$_->[1]\$\$, $calls)"), "$calls $_->[0] in one statement")
  for [ 'sends', q{sb.send('q', n)} ],
  [
	'routed sends',
	q{sb.send('t', jsonb_build_object('n', n), message_id => n::text, subject => 's', ttl => '1 h',
	          properties => jsonb_build_object('n', n))}
  ];
is_flat($session->query("SELECT in_a_loop($calls)"), "$calls sends in one transaction");
is($session->query(q{SELECT entity, count(*) FROM sb.messages GROUP BY 1 ORDER BY 1}),
	"far|$calls\nq|" . 2 * $calls, 'all were stored');

$node->query('TRUNCATE sb.stored_message, sb.accepted_id');

# One round is 20 calls, nearly all in transactions of their own, and leaves nothing behind.
my $calls_in_round = 20;
$session->query(<<'SQL');
CREATE PROCEDURE one_round() LANGUAGE plpgsql AS $$
DECLARE
    token uuid;
    held uuid;
    number bigint;
    ready text[];
BEGIN
    PERFORM sb.send('cycle', 'm', properties => '{"n": 1}'), sb.send('timed', 'm', delay => '1 ms'); COMMIT;
    CALL sb.wait('{cycle}', '1 min', ready => ready);
    PERFORM sb.peek('cycle', 1), sb.explain_route('t', '{"n": 1}', subject => 's', properties => '{"n": 1}'); COMMIT;
    PERFORM sb.receive('cycle'); ROLLBACK;
    SELECT lock_token INTO STRICT token FROM sb.receive('cycle'); COMMIT;
    PERFORM sb.renew_lock(token); COMMIT;
    PERFORM sb.abandon(token, error => 'oops', properties => '{"n": 2}'); COMMIT;
    PERFORM sb.release(lock_token) FROM sb.receive('cycle'); COMMIT;
    SELECT sb.defer(lock_token) INTO STRICT number FROM sb.receive('cycle'); COMMIT;
    PERFORM sb.dead_letter(lock_token, 'why') FROM sb.receive_deferred('cycle', ARRAY[number]); COMMIT;
    SELECT lock_token INTO STRICT token FROM sb.receive('cycle/$deadletterqueue'); COMMIT;
    PERFORM sb.complete_batch(ARRAY[token]); COMMIT;
    PERFORM sb.create_queue('ordered', requires_session => true, if_not_exists => true), sb.send('ordered', 'm', session_id => 's'); COMMIT;
    SELECT session_token INTO STRICT held FROM sb.accept_session('ordered', wait => '1 min'); COMMIT;
    PERFORM sb.renew_session(held), sb.set_session_state(held, 'state'), sb.get_session_state(held); COMMIT;
    PERFORM sb.complete(lock_token) FROM sb.receive('ordered', session_token => held);
    PERFORM sb.close_session(held); COMMIT;
    BEGIN
        PERFORM sb.complete(token);
    EXCEPTION WHEN SQLSTATE 'SB004' THEN
        PERFORM sb.has_right('send', 'cycle');
    END;
END $$;
SQL

sub repeat_statement
{
	my ($statement, $times) = @_;

	for (my $left = $times; $left > 0; $left -= 500)
	{
		$node->query('VACUUM sb.stored_message, sb.stored_entity, sb.stored_rule');
		$session->query("$statement \\g /dev/null\n" x min($left, 500));
	}
	return;
}

sub worker_memory
{
	my $offset = -s $node->logfile;

	$node->wait_until(q{count(*) = 0 FROM sb.messages WHERE entity LIKE 'timed%'});
	$node->query('SELECT pg_log_backend_memory_contexts(' . $node->worker_pid('postgres') . ')');
	$node->wait_for_log(qr/Grand total: .* used/, $offset);
	return (slurp_file($node->logfile, $offset) =~ /Grand total: .* (\d+) used/)[0];
}

sub measure
{
	return {
		worker => worker_memory(),
		backend => $session->query('SELECT memory()'),
		'shared area' => $node->query(
			q{SELECT sum(size) FROM pg_ls_dir('pg_dynshmem') name, pg_stat_file('pg_dynshmem/' || name)})
	};
}

sub stays_flat
{
	my ($statement, $times, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	repeat_statement($statement, 200);
	measure();
	my $before = measure();
	repeat_statement($statement, $times);
	my $after = measure();
	is_flat($after->{$_} - $before->{$_}, "$name, $_") for sort keys %$before;
	return;
}

my $rounds = short_or_long(2_500, $calls / $calls_in_round);
stays_flat('CALL one_round()', $rounds, $rounds * $calls_in_round . ' calls on one connection');

my $changes = short_or_long(500, 20_000);
stays_flat(
	q{SELECT sb.create_rule('t/subscriptions/s', 'r', filter => 'n = ' || random(), or_replace => true),
	         sb.send('t', 'm'), sb.alter_entity('q', metadata => random()::text), sb.send('q', 'm')},
	$changes, "$changes changes of rules and settings");

# The cache lets go of dropped entities in batches, so it is bounded rather than flat.
my $queues = short_or_long(1_000, 100_000);
my $before = $session->query('SELECT memory()');
repeat_statement(q{SELECT sb.create_queue(name), sb.send(name, 'm'), sb.drop_entity(name) FROM md5(random()::text) name},
	$queues);
cmp_ok($session->query('SELECT memory()') - $before, '<', 200 * 1024, "$queues dropped queues are forgotten");

$session->quit;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
