# A topic's log, its positions and its rules may be restored in any order, with long breaks between.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Clock;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');

# The message is owed to a stream and to a subscription that starts in the past.  Neither has a copy yet.
$node->query(<<~'SQL');
	SELECT sb.create_topic('t', retain => '1 week'), sb.create_subscription('t', 'stream', stream => true);
	BEGIN; SELECT sb.send('t', 'm'); PREPARE TRANSACTION 'late';
	SELECT sb.create_subscription('t', 'past', start_at => '-infinity');
	COMMIT PREPARED 'late';
	SQL
my ($script) = run_command([ 'pg_dump', '--data-only', $node->connstr('postgres') ]);
my %loads = $script =~ /^(?=COPY sb\.(\w+) )(.*?^\\\.\n)/msg;
my $sequences = join '', $script =~ /^SELECT pg_catalog\.setval.*\n/mg;

sub restore
{
	my ($database, @parts) = @_;
	$node->query(join("\n", 'SET check_function_bodies = off;', @parts), $database);
	return;
}

for my $late (qw(stored_rule published_message))
{
	$node->create_database($late);
	restore($late, map { $loads{$_} } grep { $_ ne $late } sort keys %loads);

	# A load pauses the worker by the real clock, which is a day ahead.
	my $clock = Sbmsg::Clock->new($node, $late);
	$clock->advance($_) for 24 * 60 + 10, 1, 1;
	$clock->quit;
	restore($late, $loads{$late}, $sequences);
	is(join(' ', map { $node->take_all("t/subscriptions/$_", $late) } qw(stream past)),
		'm m', "the worker passes no message while a restore has yet to load $late");
}

done_testing();
