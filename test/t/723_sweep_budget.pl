# The worker's sweeps pass any number of dead rows, a bounded number in each task.

use strict;
use warnings FATAL => 'all';

use List::Util qw(max);
use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting buffers stays_flat);
use Test::More;

my $node = start_for_counting();
my $clock = Sbmsg::Clock->new($node);
my ($app, $worker) = map { $clock->session } 1, 2;

# Each case has dead rows, and behind them something that only the worker will do.
my $batch = q{FROM sb.send_batch('QUEUE', ARRAY(SELECT generate_series(1, SIZE))};
for my $case (
	[
		timer => "SELECT sb.create_queue('QUEUE'); BEGIN; SELECT count(*) $batch, delay => '1 s'); ROLLBACK;
			SELECT sb.send('QUEUE', 'm', delay => '2 s')",
		q{SELECT count(*) = 1 FROM sb.stored_message WHERE timer_at IS NULL}, qr/^t$/
	],
	[
		ready => "SELECT sb.create_queue('QUEUE'); BEGIN; SELECT count(*) $batch); ROLLBACK;
			SELECT sb.send('QUEUE', 'm'), sb.listen('QUEUE')",
		'SELECT', qr/^Asynchronous notification/m
	],

	# The sweep of the tickets sweeps the session, finds it empty, and deletes its ticket.
	[
		session => "SELECT sb.create_queue('QUEUE', requires_session => true), sb.send('QUEUE', 'm', session_id => 's', ttl => '1 s');
			BEGIN; SELECT count(*) $batch, session_id => 's'); ROLLBACK",
		'SELECT count(*) = 0 FROM sb.stored_message', qr/^t$/
	])
{
	my ($name, $setup, $check, $when_done) = @$case;

	stays_flat(
		"a task behind dead rows of a $name lane",
		5000,
		sub {
			my ($size) = @_;
			my $setup_sql = $setup =~ s/QUEUE/$name$size/gr =~ s/SIZE/$size/gr;
			my @costs;

			$app->query("TRUNCATE sb.stored_message; $setup_sql");
			$clock->set_forward(1);
			do { push @costs, buffers($worker, 'CALL worker_round()') } while $costs[-1] > 0 && @costs < 100;
			like($app->query($check), $when_done, "the worker gets past $size rows of a $name lane");
			return max @costs;
		});
}

is($app->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
$clock->quit;
done_testing();
