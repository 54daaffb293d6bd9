# A consumer that works each message in an EXCEPTION block, all in one transaction,
# does the same work for each message, whether or not it catches errors.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting buffers grows_linearly);
use Test::More;

my $node = start_for_counting();
my $session = $node->session;

# The first delivery of every so many messages fails.  Returns how many came in their turn.
$session->query(<<'SQL');
CREATE FUNCTION consume(queue text, messages integer, sessions integer, fail_every integer) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    tokens uuid[] := ARRAY(SELECT session_token FROM generate_series(0, sessions - 1) n, sb.accept_session(queue, n::text));
    message sb.message;
    done integer := 0;
BEGIN
    WHILE done < messages LOOP
        BEGIN
            SELECT * INTO STRICT message FROM sb.receive(queue, session_token => tokens[1 + done % greatest(sessions, 1)]);
            EXIT WHEN message.body::integer <> done;
            PERFORM sb.complete(message.lock_token);
            IF done % fail_every = 0 AND message.delivery_count = 1 THEN
                RAISE division_by_zero;
            END IF;
            done := done + 1;
        EXCEPTION WHEN division_by_zero THEN
        END;
    END LOOP;
    RETURN done;
END
$$;
SQL

for my $sessions (0, 1, 3)
{
	for my $fail_every ('NULL', 1, 1000000)
	{
		my $name = "$sessions sessions, " . { NULL => 'no error', 1 => 'an error for each message', 1000000 => 'one error' }->{$fail_every};

		grows_linearly(
			$name, 100,
			sub {
				my ($size) = @_;
				my $queue = "q${sessions}_${fail_every}_$size";

				$session->query(
					"SELECT sb.create_queue('$queue', requires_session => $sessions > 0);
					 SELECT count(sb.send('$queue', n, session_id => (n % nullif($sessions, 0))::text)) FROM generate_series(0, $size - 1) n");
				my $buffers = buffers($session, "SELECT consume('$queue', $size, $sessions, $fail_every) \\gset");
				is($session->query('\echo :consume'), $size, "$name: all $size come in order");
				return $buffers;
			});
	}
}

# A savepoint brings back what the savepoints inside it had taken, from any of its sessions.
$session->query(<<'SQL');
SELECT sb.create_queue('nested', requires_session => true);
SELECT sb.send('nested', id || n, session_id => id) FROM unnest('{a,b}'::text[]) id, generate_series(1, 4) n ORDER BY n;
CREATE TABLE held AS SELECT id, session_token FROM unnest('{a,b}'::text[]) id, sb.accept_session('nested', id);
CREATE FUNCTION take(wanted text, most integer DEFAULT 1) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(m.body, ',') FROM held, sb.receive('nested', most, session_token => held.session_token) m WHERE id = wanted
$$;
SQL
is( $session->query(<<'SQL'), "a1\nb1\na2\nb2\na3\na2\nb1", 'rolled-back messages return to the head of their sessions');
BEGIN;
SAVEPOINT kept; SELECT take('a'); RELEASE kept;
SAVEPOINT undone; SELECT take('b');
SAVEPOINT inside; SELECT take('a'); SELECT take('b'); RELEASE inside;
SAVEPOINT inside; SELECT take('a');
ROLLBACK TO undone;
SELECT take('a'); SELECT take('b');
ROLLBACK;
SQL
is( $session->query(<<'SQL'), "a1\na2\na1", 'also if the lanes were reset meanwhile');
BEGIN;
SAVEPOINT undone; SELECT take('a');
SELECT FROM sb.reset_hints() \gset
SELECT take('a');
ROLLBACK TO undone;
SELECT take('a');
COMMIT;
SQL

is($session->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
$session->quit;
done_testing();
