# The recipes of docs/recipes.md do what the page says of them.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('recipes');
my (undef, %section) = split /^## (.*)\n/m, slurp_file('docs/recipes.md');

# The code blocks under a heading, each of which is handed out once.
sub blocks_of
{
	my ($heading) = @_;
	my $text = delete $section{$heading} // die "no recipe \"$heading\"";

	return $text =~ /^```\w+\n(.*?)^```$/gms;
}

subtest 'a saga with timeouts' => sub {
	my ($setup, $paid_in_time) = blocks_of('A saga with timeouts');
	my $event = sub { $node->query("SELECT sb.send('checkout', subject => '$_[1]', session_id => '$_[0]')") };
	my $handled = sub { $node->wait_until("count(*) = 0 FROM sb.peek('checkout') WHERE state <> 'scheduled'") };
	my $sent_to = sub {
		$node->query("SELECT string_agg(subject, ',' ORDER BY sequence_number) FROM sb.peek('$_[0]', 100) GROUP BY body ORDER BY body");
	};

	$node->query($setup . $paid_in_time);
	$event->($_, 'placed') for qw(order-2 order-3);
	$handled->();
	is($node->query(q{SELECT count(*) FROM sb.peek('checkout') WHERE scheduled_at > now() + '10 min'}),
		3, 'each order has a timeout to come');

	$node->query(q{SELECT sb.reschedule('checkout', ARRAY(SELECT sequence_number FROM sb.peek('checkout')))});
	$node->wait_until(q{count(*) = 0 FROM sb.peek('checkout')});
	$event->($_, 'paid') for qw(order-1 order-3 order-3);
	$handled->();

	is($node->query('SELECT step FROM orders ORDER BY id'), "paid\ncancelled\nrefunded", 'paid in time, never, and late');
	is($sent_to->('warehouse'), "reserve,ship\nreserve,release\nreserve,release", 'stock is shipped or released, once');
	is($sent_to->('payments'), "charge\ncharge\ncharge,refund", 'only the late payment is refunded, once');
	is($node->query(q{SELECT count(*) FROM sb.peek('checkout/$deadletterqueue')}), 0, 'no event failed');
};

subtest 'urgent before bulk' => sub {
	my ($setup, $consumer) = blocks_of('Urgent before bulk');
	my $round = sub { join ',', $node->query($consumer) =~ /^(\w+)\|/gm };

	$node->query("$setup SELECT sb.send('mail/bulk', n) FROM generate_series(1, 12) n; SELECT sb.send('mail/urgent', 'a')");
	is($round->(), 'a', 'urgent mail overtakes a backlog');
	is($round->(), join(',', 1 .. 10), 'bulk mail goes when nothing is urgent');
	$node->query(q{SELECT sb.send('mail/urgent', 'b')});
	is($round->(), 'b', 'and gives way again');
	is($round->(), '11,12', 'before it goes on');
};

subtest 'a rate-limited worker' => sub {
	my ($setup, $consumer) = blocks_of('A rate-limited worker');
	my $round = sub { $node->query($consumer) =~ /^(\d+)\|/gm };

	$node->query("$setup SELECT sb.send('texts', n) FROM generate_series(1, 15) n");
	my $start = $node->query('SELECT clock_timestamp()');
	my @received = $round->();

	is("@received", "@{[ 1 .. 10 ]}", "a second's worth goes at once");
	for (1 .. 5)
	{
		push @received, $round->() if @received < 15;
	}
	is("@received", "@{[ 1 .. 15 ]}", 'each wait ends with a delivery allowed');
	is($node->query("SELECT clock_timestamp() - '$start' >= '0.5 s'"), 't', 'and the rest come no faster than the rate');
};

subtest 'a recurring job' => sub {
	my ($settings, $setup) = blocks_of('A recurring job');

	# scripts/test installs it for Debian's servers.
	plan skip_all => 'this server has no pg_cron'
	  unless $node->query(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'});

	$node->create_database('shop');
	$node->restart_with($settings);
	$node->query($setup, 'shop');

	# Its other schedules count in minutes, so have pg_cron run the job at each start instead.
	$node->query(q{SELECT cron.alter_job(jobid, schedule => '@reboot') FROM cron.job}, 'shop');
	for my $run (1, 2)
	{
		$node->restart;
		$node->wait_until("count(*) >= $run FROM cron.job_run_details WHERE status = 'succeeded'", 'shop');
	}

	# Midnight may pass between the runs, and the second is then no repeat.
	is( $node->query(q{SELECT message_id, body FROM sb.peek('reports')}, 'shop'),
		$node->query(
			q{SELECT DISTINCT 'report-' || start_time::date, start_time::date - 1
			  FROM cron.job_run_details WHERE status = 'succeeded' ORDER BY 1}, 'shop'),
		'a day gets one message, however often the job runs');
};

is(join(', ', sort keys %section), '', 'no recipe is left untested');

done_testing();
