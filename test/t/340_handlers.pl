# What a handler does with the outcome of each call, on each kind of entity.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Handlers qw(start_node send_all drain handled dead_letters findings);
use Test::More;

my $node = start_node('main');
my $sql = $node->session;

$sql->query(q{SELECT sb.create_queue('q', max_delivery_count => 2), sb.create_handler('q', 'obey')});
is($sql->query('SELECT entity, routine, role = user, concurrency, timeout, running, last_error FROM sb.handlers'),
	'q|obey|t|1||0|', 'a handler has no worker until there is work');

send_all(
	$node, 'q', 'a', [ bad => 'SELECT 1 / 0' ], 'b',
	[ completes => 'SELECT sb.complete($1.lock_token)' ],
	[ rejects => q{SELECT sb.dead_letter($1.lock_token)} ],
	[ regrets => 'SELECT 1 / length(sb.complete($1.lock_token)::text)' ],
	[ second => 'SELECT 1 / ($1.delivery_count - 1)' ]);
drain($node, 'q');
is(handled($node, 'q'), 'a b completes rejects second:2', "an error undoes its own call's work and no other's");
is( dead_letters($node, 'q'),
	"bad|2|division by zero\nregrets|2|division by zero\nrejects|1|",
	'and abandons the message, even one that the routine had settled');
is($sql->query('SELECT last_error, last_error_at <= now() FROM sb.handlers'), 'division by zero|t', 'the view has the error');
is(findings($node), '', 'which is no fault of the handler');

# A dead-letter queue has a handler of its own.
$sql->query(q{SELECT sb.edit('q/$deadletterqueue', sequence_number, '') FROM sb.peek('q/$deadletterqueue', 9) WHERE subject <> 'bad'});
$sql->query(q{SELECT sb.create_handler('q/$deadletterqueue', 'obey')});
ok($node->eventually(q{count(*) = 2 FROM handled WHERE entity = 'q/$deadletterqueue'}), 'dead letters are handled');
is($sql->query(q{SELECT subject, state FROM sb.peek('q/$deadletterqueue', 9)}), 'bad|scheduled', 'and one that fails waits');
$sql->query(q{SELECT sb.drop_handler('q/$deadletterqueue'), sb.purge('q/$deadletterqueue'); TRUNCATE handled});

$sql->query(
	q{SELECT sb.send('q', format('SELECT 1 / (%s * (length($1.body) / 100000)) -- %s', n, noise), subject => n::text,
	                 properties => jsonb_build_object('noise', left(noise, 20000)))
	  FROM generate_series(0, 1) n, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 4000) i) s (noise)});
drain($node, 'q');
is(handled($node, 'q') . ' ' . dead_letters($node, 'q'), '1 0|2|division by zero', 'a large message is read and settled whole');
$sql->query(q{SELECT sb.purge('q/$deadletterqueue'); TRUNCATE handled});

# Shared commits.
$sql->query(q{SELECT count(*) FROM sb.send_batch('q', array_fill(''::text, '{500}'))});
drain($node, 'q');
is($sql->query('SELECT count(*), count(DISTINCT xid) < 250 FROM handled'), '500|t', 'quick calls share commits');
$sql->query(
	q{TRUNCATE handled; CREATE TABLE scratch (n int);
	  SELECT count(*) FROM sb.send_batch('q', array_fill(
	      'DO $$BEGIN FOR i IN 1..15 LOOP BEGIN INSERT INTO scratch VALUES (i); EXCEPTION WHEN OTHERS THEN END; END LOOP; END$$'::text, '{40}'))});
drain($node, 'q');
cmp_ok($sql->query('SELECT max(calls) * 16 FROM (SELECT count(*) FROM handled GROUP BY xid) c (calls)'),
	'<=', 64, 'but stay within the subtransactions that the server tracks');

$sql->query(
	q{TRUNCATE handled;
	  CREATE TABLE parent (id int PRIMARY KEY);
	  CREATE TABLE child (id int REFERENCES parent DEFERRABLE INITIALLY DEFERRED)});
my $child_first = 'DO $$BEGIN INSERT INTO child VALUES (%d); INSERT INTO parent VALUES (%1$d); END$$';
send_all(
	$node, 'q', [ one => sprintf $child_first, 1 ], [ orphan => 'INSERT INTO child VALUES (9)' ],
	[ strict => 'SET CONSTRAINTS ALL IMMEDIATE' ], [ two => sprintf $child_first, 2 ]);
drain($node, 'q');
is(handled($node, 'q'), 'one strict two', 'a deferred constraint is checked at the end of each call');
like(dead_letters($node, 'q'), qr/\Aorphan\|2\|.*violates foreign key constraint "child_id_fkey"\z/, 'and fails only its own message');

$sql->query(q{TRUNCATE handled; SELECT sb.purge('q/$deadletterqueue')});
send_all($node, 'q', [ conflict => 'DO $$BEGIN RAISE serialization_failure; END$$' ], 'next');
drain($node, 'q');
is(handled($node, 'q') . ' ' . dead_letters($node, 'q'), 'next conflict|2|serialization_failure',
	'a routine that always reports a conflict is at fault in the end');

$sql->query(q{TRUNCATE handled; SELECT sb.purge('q/$deadletterqueue'); CREATE SEQUENCE calls});
send_all($node, 'q', [ unlocks => q{SELECT sb.unlock('q') WHERE nextval('calls') <= 2} ]);
drain($node, 'q');
like(handled($node, 'q') . dead_letters($node, 'q'), qr/\Aunlocks\|2\|cannot unlock/, 'a routine cannot break the lock that it runs under');

$sql->query(
	q{CREATE PROCEDURE maybe_commit(m sb.message) LANGUAGE plpgsql AS $$
	  BEGIN PERFORM obey(m); IF m.subject = 'commits' THEN COMMIT; END IF; END $$;
	  SELECT sb.create_queue('p', max_delivery_count => 1), sb.create_handler('p', 'maybe_commit')});
send_all($node, 'p', 'a', 'commits', 'b');
drain($node, 'p');
is(handled($node, 'p'), 'a b', 'a procedure can be a handler');
like(dead_letters($node, 'p'), qr/\Acommits\|1\|a handler's routine cannot commit or roll back/, 'but cannot commit');

# Settings of the entity.
$sql->query(
	q{SELECT sb.create_queue('slow', retry_delay => '1 h', paused => true), sb.create_handler('slow', 'obey');
	  SELECT sb.send('slow', 'SELECT 1 / 0', subject => 'bad'), sb.send('slow', '', subject => 'good'),
	         sb.send('slow', '', subject => 'later', delay => '200 ms')});
$node->let_pass('300 ms');
is($sql->query(q{SELECT running, (SELECT sum(delivery_count) FROM sb.peek('slow', 9)) FROM sb.handlers WHERE entity = 'slow'}),
	'0|0', 'a paused queue starts no worker');
$sql->query(q{SELECT sb.alter_entity('slow', paused => false)});
$node->wait_until(q{count(*) = 2 FROM handled WHERE entity = 'slow'});
is($sql->query(q{SELECT subject, state, delivery_count FROM sb.peek('slow', 9)}), 'bad|scheduled|1', 'a retry waits out its delay');

my $began = $sql->query(q{SELECT now()});
$sql->query(q{SELECT sb.create_queue('rated', max_rate => 20), sb.create_handler('rated', 'obey'),
	          (SELECT count(*) FROM sb.send_batch('rated', array_fill(''::text, '{30}')))});
drain($node, 'rated');
is($sql->query("SELECT now() - '$began' >= '450 ms'"), 't', 'max_rate holds deliveries back');
$sql->query(q{SELECT sb.drop_entity(e) FROM unnest('{rated, slow, p}'::text[]) e});

# Sessions.  The first message of session 0 waits for a lock, while the others go on.
$sql->query(
	q{SELECT pg_advisory_lock(1), sb.create_queue('s', requires_session => true), sb.create_handler('s', 'obey', concurrency => 3);
	  SELECT sb.send('s', 'SELECT pg_advisory_lock_shared(1)', subject => '0', session_id => '0');
	  SELECT count(sb.send('s', CASE WHEN n % 7 = 0 THEN 'SELECT 1 / ($1.delivery_count - 1)'
	                                 ELSE 'SELECT sb.set_session_state(sb.handler_session_token(), convert_to($1.subject, ''UTF8''))' END,
	                       subject => n::text, session_id => (n % 4)::text))
	  FROM generate_series(1, 200) n});
ok($node->eventually(q{count(*) = 150 FROM handled WHERE entity = 's'}), 'sessions run in parallel');
is($sql->query(q{SELECT count(*) FROM handled WHERE session_id = '0'}), 0, 'and one that is held up stays in line');
$sql->query('SELECT pg_advisory_unlock(1)');
drain($node, 's');
is( $sql->query(
		q{SELECT count(*), count(*) FILTER (WHERE subject::int <= previous)
		  FROM (SELECT subject, lag(subject::int) OVER (PARTITION BY session_id ORDER BY n) AS previous FROM handled WHERE entity = 's') h}),
	'201|0', "each session's messages run once, in order, through retries");
is($sql->query(q{SELECT convert_from(sb.get_session_state(session_token), 'UTF8') FROM sb.accept_session('s', '0')}),
	'200', 'the routine can keep state in the session, which is left unlocked');
$sql->query(q{SELECT sb.create_handler('s', 'obey', concurrency => 1, or_replace => true)});

# Were the message given back with the session, this routine would be called for it a second time.
$sql->query(
	q{SELECT setval('calls', 1, false);
	  SELECT sb.send('s', 'SELECT sb.close_session(sb.handler_session_token()) WHERE nextval(''calls'') = 1', session_id => 'last')});
$node->wait_until(q{NOT EXISTS (SELECT FROM sb.peek('s'))});
is($sql->query(q{SELECT count(*) FROM handled WHERE session_id = 'last'}), 1, 'a routine that closes its session completes its message');

# A call that is put off loses its session's place in the line.
$sql->query(
	q{SELECT setval('calls', 1, false);
	  SELECT count(sb.send('s', CASE n WHEN 20 THEN 'SELECT nextval(''calls''), pg_sleep(0.55)' ELSE '' END, session_id => 'n' || n))
	  FROM generate_series(1, 290) n});
drain($node, 's');
cmp_ok($sql->query('SELECT last_value FROM calls'), '<=', 2, 'a slow call is put off only once, however many sessions come between');

$sql->query(q{SELECT pg_advisory_lock(1), count(sb.send('s', 'SELECT pg_advisory_lock_shared(1)', session_id => n::text)) FROM generate_series(1, 3) n});
ok( $node->eventually(q{running = 1 AND (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory') = 1 FROM sb.handlers WHERE entity = 's'}),
	'lowering concurrency ends workers');
$sql->query(q{SELECT pg_advisory_unlock(1), sb.drop_entity('s')});

# Streams.
my $stream = 't/subscriptions/stream';
$sql->query(
	"SELECT sb.create_topic('t'), sb.create_subscription('t', 'stream', stream => true, max_delivery_count => 3, retry_delay => '20 ms'),
	        sb.create_handler('$stream', 'obey')");
send_all($node, 't', 'a', [ bad => 'SELECT 1 / 0' ], [ second => 'SELECT 1 / ($1.delivery_count - 1)' ], 'b');
drain($node, $stream);
is(handled($node, $stream), 'a second:2 b', 'a stream is handled in order');
is(dead_letters($node, $stream), 'bad|3|division by zero', 'and gets past a message that always fails');
ok( $node->eventually(
		"(received_total, completed_total, abandoned_total, dead_lettered_total) = (7, 3, 4, 1) FROM sb.stats WHERE entity = '$stream'"),
	'its totals count each call by how it ended');

$sql->query("TRUNCATE handled; SELECT sb.alter_entity('$stream', retry_delay => '1 h', retry_delay_max => '1 h')");
for my $skip ("sb.purge('$stream', max_messages => 1)", q{sb.purge('t', max_messages => 1)},
	"sb.receive('$stream', mode => 'receive_and_delete')",
	"sb.seek('$stream', enqueued_at) FROM sb.peek('$stream', 2) WHERE subject = 'behind'")
{
	my $start = $sql->query('SELECT now()');

	send_all($node, 't', [ bad => 'SELECT 1 / 0' ]);
	send_all($node, 't', 'behind');
	$node->wait_until("last_error_at > '$start' FROM sb.handlers WHERE entity = '$stream'");
	$node->wait_until(q{count(*) = 0 FROM pg_stat_activity WHERE backend_type ~ 'sbmsg' AND backend_xid IS NOT NULL});
	$sql->query("SELECT $skip");
	ok($node->eventually("NOT EXISTS (SELECT FROM sb.peek('$stream'))"), "a stream's retry delay ends with $skip") or last;
}
is(handled($node, $stream), 'behind behind behind behind', 'and only the failing message is skipped');

$sql->query("TRUNCATE handled; SELECT sb.alter_entity('$stream', paused => true, max_rate => 10)");
send_all($node, 't', 1 .. 13);
$node->let_pass('100 ms');
is(handled($node, $stream), '', 'a paused stream is not handled');
$began = $sql->query('SELECT now()');
$sql->query("SELECT sb.alter_entity('$stream', paused => false)");
drain($node, $stream);
is(handled($node, $stream) . $sql->query("SELECT now() - '$began' >= '300 ms'"), join(' ', 1 .. 13) . 't', 'and then at its rate');

$sql->query("TRUNCATE handled; SELECT sb.drop_rule('$stream', '\$Default')");
send_all($node, 't', 'kept');
$node->let_pass('100 ms');
$sql->query("SELECT sb.create_rule('$stream', 'all', filter => '1 = 1')");
ok($node->eventually('count(*) = 1 FROM handled'), 'a message that was sent between two rules is handled');

# A worker that has exited for want of work comes back.
$node->query(q{ALTER SYSTEM SET sbmsg.handler_idle_timeout = '10 ms'; SELECT pg_reload_conf()});
ok($node->eventually('sum(running) = 0 FROM sb.handlers'), 'idle workers exit');
$sql->query('TRUNCATE handled');
send_all($node, $_, 'again') for 'q', 't';
ok($node->eventually('count(*) = 2 FROM handled'), 'and a message brings one back');
$sql->query(q{BEGIN; SELECT sb.create_queue('two_phase'), sb.send('two_phase', ''); COMMIT;
	          BEGIN; SELECT sb.create_handler('two_phase', 'obey'); PREPARE TRANSACTION 'made'});
$node->let_pass('100 ms');
$sql->query(q{COMMIT PREPARED 'made'});
ok($node->eventually('count(*) = 3 FROM handled'), 'a handler can be made by a prepared transaction');

$sql->query(
	q{SELECT sb.create_queue('kept', auto_delete_on_idle => '1 s'), sb.create_handler('kept', 'obey'),
	         sb.create_queue('idle', auto_delete_on_idle => '1.1 s')});

# drop_handler waits for the call in hand, and no call follows.
my $dropper = $node->session;
$sql->query('TRUNCATE handled; SELECT pg_advisory_lock(1)');
send_all($node, 'q', [ in_hand => 'SELECT pg_advisory_lock_shared(1)' ]);
$node->wait_until(q{count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'sbmsg handler' AND wait_event = 'advisory'});
$dropper->begin_blocked(q{SELECT sb.drop_handler('q')});
$sql->query('SELECT pg_advisory_unlock(1)');
$dropper->result;
is(handled($node, 'q'), 'in_hand', 'dropping a handler waits for its call');
send_all($node, 'q', 'unhandled');
$node->wait_until(q{count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'sbmsg handler'});
is($sql->query(q{SELECT subject, delivery_count FROM sb.peek('q')}), 'unhandled|0', 'and ends it');
$node->wait_until(q{count(*) = 0 FROM sb.entities WHERE entity = 'idle'});
is($sql->query(q{SELECT count(*) FROM sb.entities WHERE entity = 'kept'}), 1, 'an entity with a handler is not idle');
ok($node->eventually('count(*) = 3 FROM sb.stored_handler'), 'the handlers of dropped entities are cleared away');

is($node->background_trouble, '', 'the server logged no trouble');
done_testing();
