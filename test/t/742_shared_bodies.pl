# A shared body stays for as long as any row refers to it, and no longer.  The worker's rounds are
# called by hand, so a body that is still there has been looked at and kept.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting buffers grows_linearly);
use Test::More;

my $node = start_for_counting(q{sbmsg.audit_interval = '20 d'});
my $clock = Sbmsg::Clock->new($node, 'postgres');
my ($app, $other) = map { $clock->session } 1 .. 2;

# Lets the worker finish, and returns the first letters of the bodies that it has kept.
sub kept
{
	$clock->advance(1) for 1 .. 2;
	return $app->query('SELECT string_agg(left(body, 1), NULL ORDER BY id) FROM sb.shared_body');
}

sub take
{
	return join '', map { "SELECT FROM sb.receive('$_', mode => 'receive_and_delete');" } @_;
}

my ($first, $second) = map { "t/subscriptions/$_" } qw(a b);
$app->query(<<~'SQL');
	CREATE FUNCTION post(entity text, letter text) RETURNS bigint RETURN sb.send(entity, repeat(letter, 3000));
	SELECT sb.create_queue('q'), sb.create_queue('retains', retain => '2 d'), sb.create_topic('t');
	SELECT sb.create_subscription('t', 'a'), sb.create_subscription('t', 'b');
	SELECT sb.create_topic('log', retain => '2 d'), sb.create_subscription('log', 's');
	SQL

$app->query(q{SELECT post('q', 'a'); SELECT sb.complete(lock_token) FROM sb.receive('q')});
is($app->query('SELECT count(*) FROM sb.shared_body'), 0, 'an only copy takes its body with it, without the worker');
$app->query(q{SELECT post('q', 'a'); BEGIN; SAVEPOINT s;} . take('q') . 'ROLLBACK TO s; COMMIT');
is(kept(), 'a', 'unless that is rolled back');
$app->query(q{SELECT sb.move('q', 't')});
is(kept(), 'a', 'a move passes the body on');
$app->query(take($first));
is(kept(), 'a', 'to copies that it does not list');
$app->query(take($second));
is(kept(), '', 'and it goes with the last of those');

$app->query(qq{SELECT post('t', 'b'); BEGIN; SAVEPOINT s;} . take($first) . 'RELEASE s; SAVEPOINT s;' . take($second) . 'ROLLBACK TO s; COMMIT');
is(kept(), 'b', 'a savepoint can save the last copy');
$app->query(qq{SELECT sb.edit('$second', sequence_number, 'short') FROM sb.peek('$second')});
is(kept(), '', 'a copy whose body is edited lets go of the old one');
$app->query(take($second));
$app->query(qq{SELECT sb.send('t', string_agg(md5(n::text), '')) FROM generate_series(1, 500) n;} . take($first));
$app->query(qq{SELECT sb.edit('$second', sequence_number, properties => '{"a": 1}') FROM sb.peek('$second')});
is(kept(), '', 'so does one whose properties are');
$app->query('VACUUM sb.shared_body');
is($app->query("SELECT length(md5(body)), length(body) FROM sb.receive('$second', mode => 'receive_and_delete')"),
	'32|16000', 'for it has taken the body along');

# The worker cannot count on a copy that is being deleted, since its release has been heard already.
$app->query(q{SELECT post('t', 'c')});
$other->query('BEGIN;' . take($first, $second));
is(kept(), 'c', 'an open transaction that has taken every copy keeps the body');
$other->query('COMMIT');
is(kept(), '', 'until it commits');

$other->query(q{BEGIN; SELECT post('t', 'd');} . take($first));
kept();
$other->query('COMMIT');
is(kept(), 'd', 'a body that was released before it was committed is kept for its other copy');
$other->query(qq{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM sb.peek('$second')});
$app->query(take($second));
is(kept(), '', 'a snapshot does not keep a body from being freed');
$app->query('VACUUM sb.shared_body');
is($other->query(qq{SELECT length(body) FROM sb.peek('$second'); COMMIT}), 3000, 'and can still read it');

$app->query(q{SELECT post('retains', 'f'), post('log', 'p');} . take('retains', 'log/subscriptions/s'));
is(kept(), 'fp', 'finished and published messages keep their bodies');

# One of each kind of reference, for a crash and a dump.
$app->query(qq{SELECT post('t', 'u'); SELECT sb.dead_letter(lock_token) FROM sb.receive('$first');} . take($second));
$app->query(q{SELECT post('t', 'y'); BEGIN;} . take($first, $second) . q{PREPARE TRANSACTION 'y'});
$app->query(q{SELECT post('t', 'n'); BEGIN;} . take($first, $second) . q{PREPARE TRANSACTION 'n'});
$app->query(q{SELECT post('t', 'x');} . take($first, $second) . q{SELECT post('q', 'l')});

$clock->quit;
$node->stop('immediate');
$node->start;
$clock = Sbmsg::Clock->new($node, 'postgres');
($app, $other) = map { $clock->session } 1 .. 2;
$app->query(q{SELECT FROM sb.peek('q')});
is(kept(), 'fpuynl', 'after a crash the worker finds what was released, and keeps what prepared transactions have taken');
$app->query(q{COMMIT PREPARED 'y'; ROLLBACK PREPARED 'n'});
is(kept(), 'fpunl', 'until they are decided');

# A restore brings the bodies and the rows that refer to them one table at a time.
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '--data-only', '--exclude-schema=public', "--file=$dump", 'postgres' ], 'dump');
my $script = slurp_file($dump);
my %loads = $script =~ /^(?=COPY sb\.(\w+) )(.*?^\\\.\n)/msg;
my $sequences = join '', $script =~ /^SELECT pg_catalog\.setval.*\n/mg;

for my $case ([ 'stored_message', 'sequences' ], [ 'finished_message', 'sequences' ], [ 'published_message', 'sequences' ],
	[ 'stored_message', 'a restart' ])
{
	my ($late, $before) = @$case;
	my $database = $before eq 'sequences' ? $late : 'restarted';
	my $restore = sub { $node->query(join("\n", 'SET check_function_bodies = off;', @_), $database) };
	my $count = sub {
		my ($step) = @_;
		my $later = Sbmsg::Clock->new($node, $database);

		# A load pauses the worker by the real clock, which is a day ahead.
		$later->advance(24 * 60 + 10 * $step);
		$later->advance(1);
		$later->quit;
		return $node->query('SELECT count(*) FROM sb.shared_body', $database);
	};

	$node->create_database($database);
	$restore->((map { $loads{$_} } grep { $_ ne $late } sort keys %loads), $before eq 'sequences' ? $sequences : ());
	if ($before ne 'sequences')
	{
		$clock->quit;
		$node->restart;
		$node->query(q{SELECT FROM sb.peek('q')}, $database);
		$clock = Sbmsg::Clock->new($node, 'postgres');
		($app, $other) = map { $clock->session } 1 .. 2;
	}
	is($count->(1), 5, "no body is freed while a restore has yet to load $late, even after $before");
	next if $late ne 'published_message';
	$restore->($loads{$late});
	$node->query(q{SELECT sb.purge('t/subscriptions/' || s) FROM unnest('{a, b}'::text[]) s}, $database);
	is($count->(2), 4, 'but one is once the restore is complete');
}

$app->query(q{SELECT FROM sb.peek('q')});
$clock->advance(3 * 24 * 60);
is(kept(), 'unl', 'bodies go with the history that kept them');

# Subscriptions finish one after the other behind a held snapshot, and the worker looks each time.
$other->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my $worker = $clock->session;
grows_linearly(
	'checking the bodies of subscriptions that finish in turn', 10,
	sub {
		my ($count) = @_;
		my $cost = 0;

		$app->query(<<~SQL);
			SELECT sb.create_topic('w$count');
			SELECT count(sb.create_subscription('w$count', 's' || n)) FROM generate_series(1, $count) n;
			SELECT count(post('w$count', 'w')) FROM generate_series(1, 50)
			SQL
		kept();
		for my $n (1 .. $count)
		{
			$app->query("SELECT sb.purge('w$count/subscriptions/s$n')");
			$clock->set_forward(1);
			$cost += buffers($worker, 'CALL worker_round()');
		}
		return $cost;
	});
is(kept(), 'unl', 'which frees them all');

$clock->quit;
done_testing();
