# A call retires a bounded share of what lies in its way, and still finds the live
# message behind the rest without the worker.  Later calls do not pass those rows
# again, and the worker retires them.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting stays_flat);
use Test::More;

my $size = $ENV{SBMSG_TEST_LONG} ? 10000 : 800;
my $share = 200;
my $node = start_for_counting();
my $clock = Sbmsg::Clock->new($node);
my $session = $clock->session;
my $queues = 0;

# Each query is run with :q as a new queue, and :n as the size.
sub runner
{
	my ($count) = @_;
	my $queue = 'q' . ++$queues;

	return sub {
		my ($sql, $run) = @_;

		$sql =~ s/:q\b/'$queue'/g;
		$sql =~ s/:n\b/$count/g;
		return $run ? $run->($session, $sql) : $session->query($sql);
	};
}

# Buffers would hide a pass over rows that share pages, so count index entries.
sub entries
{
	my (undef, $sql) = @_;
	my $count = q{SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'sb'::regnamespace};
	my $before = $session->query("BEGIN; $count");

	$session->query($sql);
	return $session->query("$count; COMMIT") - $before;
}

my $rows = q{SELECT count(*) FROM sb.stored_message WHERE mailbox = ANY (ARRAY(
	SELECT id * 8 + subqueue FROM sb.stored_entity, unnest('{0, 3, 5}'::int[]) subqueue WHERE path = :q))};
my $send = q{SELECT count(sb.send(:q, 'old', ttl => '1 min', session_id => %s)) FROM generate_series(1, :n) n};
my $receive = q{SELECT body FROM sb.receive(:q, mode => 'receive_and_delete')};
my $accept = 'SELECT accept_and_receive(:q)';
my $with_sessions = 'requires_session => true';

$session->query(<<'SQL');
CREATE FUNCTION accept_and_receive(queue text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    token uuid := (SELECT session_token FROM sb.accept_session(queue));
    result text := (SELECT body FROM sb.receive(queue, mode => 'receive_and_delete', session_token => token));
BEGIN
    PERFORM sb.close_session(token);
    RETURN result;
END
$$;

CREATE PROCEDURE receive_all(queue text) LANGUAGE plpgsql AS $$
BEGIN
    WHILE (SELECT count(*) FROM sb.receive(queue, 10000)) > 0 LOOP
    END LOOP;
END
$$;
SQL

# The last item is how many calls share the work, if that is not one.
my @cases = (
	[ 'expired messages', 'dead_letter_on_expiry => true', sprintf($send, 'NULL'), $receive ],
	[
		'messages that a new setting exhausted', 'max_delivery_count => 2',
		q{SELECT count(sb.send(:q, 'old')) FROM generate_series(1, :n);
		  CALL receive_all(:q); SELECT sb.alter_entity(:q, max_delivery_count => 1)}, $receive
	],
	[
		'lapsed last deliveries', 'max_delivery_count => 1',
		q{SELECT count(sb.send(:q, 'old')) FROM generate_series(1, :n); CALL receive_all(:q)}, $receive
	],
	[ 'expired messages of the same session', $with_sessions, sprintf($send, q{'live'}), $accept, 2 ],
	[ 'sessions that have expired', $with_sessions, sprintf($send, 'n::text'), $accept ]);

for my $case (@cases)
{
	my ($name, $settings, $setup, $take, $shares) = @$case;
	my ($run, @results, @removed);

	stays_flat(
		"a later call behind $name",
		$size,
		sub {
			$run = runner(@_);
			$run->("SELECT sb.create_queue(:q, lock_duration => '1 min', $settings); $setup");
			$clock->set_forward(2);
			$run->(q{SELECT sb.send(:q, 'live', session_id => 'live') FROM generate_series(1, 2)});

			my $before = $run->($rows);
			push @results, $run->($take);
			push @removed, $before - $run->($rows);
			my $work = $run->($take, \&entries);
			push @results, $run->(q{SELECT count(*) FROM sb.messages WHERE entity = :q AND body = 'live'});
			return $work;
		});
	is("@results", join(' ', ('live 0') x 3), 'each call gets a live message');
	is($removed[-1], ($shares // 1) * $share + 1, 'the first removes that message, and its share of the rest');
	cmp_ok($run->($rows), '>', 0, 'two calls leave work');
	is(finish($run), 0, 'which the worker does');
}

# Runs the worker until the queue has no rows, or for long enough.
sub finish
{
	my ($run) = @_;

	for (1 .. $size / 10)
	{
		last if $run->($rows) == 0;
		$clock->advance(0);
	}
	return $run->($rows);
}

sub expired_queue
{
	my ($settings, $session_id) = @_;
	my $run = runner(5 * $share);

	$run->("SELECT sb.create_queue(:q, lock_duration => '1 min', $settings); " . sprintf($send, $session_id));
	$clock->set_forward(2);
	return $run;
}

my $run = expired_queue($with_sessions, 'n::text');
is($run->('SELECT count(*) FROM sb.accept_session(:q)'), 0, 'an accept passes sessions that have expired');
$run->(q{SELECT sb.send(:q, 'live', session_id => :n::text)});
is($run->($accept), 'live', 'and the last of them is offered again once it has a message');

stays_flat(
	'a later accept behind lapsed locks of idle sessions',
	$size,
	sub {
		$run = runner(@_);
		$run->(<<~"SQL");
			SELECT sb.create_queue(:q, lock_duration => '1 min', $with_sessions);
			SELECT count(*) FROM generate_series(1, :n + 2) n, sb.accept_session(:q, n::text);
			SELECT sb.send(:q, 'live', session_id => (:n + n)::text) FROM generate_series(1, 2) n;
			SQL
		$clock->set_forward(2);
		$run->($accept) eq 'live' or die "the first accept found no session\n";
		return $run->($accept, \&entries);
	});
is($run->($rows), 10 * $size - 2 * $share, 'each ended its share of them, and got a message');
is(finish($run), 0, 'the worker ends the rest');

$run = expired_queue('dead_letter_on_expiry => true', 'NULL');
$run->($receive) for 1 .. 5;
is($run->($rows), 0, 'without the worker, receives retire everything in turn');

$run = expired_queue('dead_letter_on_expiry => true', 'NULL');
$run->("BEGIN; $receive; ROLLBACK");
is(finish($run), 0, 'the worker also retires the share of a receive that rolled back');

$run = runner(5 * $share);
$run->(q{SELECT sb.create_queue(:q, lock_duration => '1 min'); SELECT count(sb.send(:q, 'old')) FROM generate_series(1, :n); CALL receive_all(:q)});
$clock->set_forward(2);
$run->("SELECT sb.alter_entity(:q, max_delivery_count => 1); $receive; SELECT sb.alter_entity(:q, max_delivery_count => 2)");
is($run->('SELECT count(*) FROM sb.receive(:q, 10000)'), 4 * $share, 'messages that were passed come back if the limit is raised');

# Waits take real time, by which all that was sent on the test's clock has expired.
for my $case (
	[ 'a waiting receive', 'express => false', 'NULL', q{SELECT FROM sb.receive(:q, wait => '150 ms')} ],
	[ 'a wait for dead letters', 'express => false', 'NULL', q{SELECT FROM sb.receive(:q || '/$deadletterqueue', 50, '150 ms')} ],
	[ 'a waiting accept', $with_sessions, 'n::text', q{SELECT FROM sb.accept_session(:q, wait => '250 ms')} ],
	[ 'sb.wait', 'express => false', 'NULL', q{CALL sb.wait(ARRAY[:q], '0')} ])
{
	my ($name, $settings, $session_id, $wait) = @$case;

	$run = expired_queue($settings, $session_id);
	my $before = $run->($rows);
	$run->($wait, sub { $node->query($_[1]) });
	is($before - $run->($rows), $share, "$name retires one share in all");
}

is($session->query('SELECT sb.audit()'), 0, 'no row was lost from its lane');
$clock->quit;
done_testing();
