# Asking sb.sessions or sb.messages for one entity, or for one session, reads no
# other messages, whatever the planner's statistics say.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting buffers stays_flat);
use Test::More;

my $size = $ENV{SBMSG_TEST_LONG} ? 10000 : 1000;
my $node = start_for_counting();
my $session = $node->session;

$session->query(<<'SQL');
SELECT sb.create_queue('plain'), sb.create_queue('small');
SELECT sb.create_queue(name, requires_session => true) FROM unnest('{few, many}'::text[]) name;
SELECT sb.send(name, 'm', session_id => 'wanted') FROM unnest('{small, few, many}'::text[]) name, generate_series(1, 3);
SQL

# Each query counts three messages.
my @queries = (
	q{SELECT sum(message_count) FROM sb.sessions WHERE entity = 'few'},
	q{SELECT sum(message_count) FROM sb.sessions WHERE entity = 'many' AND session_id = 'wanted'},
	q{SELECT sum(message_count) / 2 FROM sb.sessions WHERE session_id = 'wanted'},
	q{SELECT count(body) FROM sb.messages WHERE entity = 'small'},
	q{SELECT count(body) FROM sb.messages WHERE entity = 'few'},
	q{SELECT count(body) FROM sb.messages WHERE entity = 'many' AND session_id = 'wanted'});
my @statistics = ('no', 'stale', 'fresh');
my %work;

sub measure
{
	my ($statistics, $count) = @_;

	for my $query (@queries)
	{
		$session->query($query) == 3 or die "wrong result of $query\n";
		$work{$statistics}{$query}{$count} = buffers($session, $query);
	}
	return;
}

sub add_others
{
	my ($count) = @_;

	$session->query("SELECT count(sb.send(name, 'm', session_id => gen_random_uuid()::text)) "
		  . "FROM unnest('{plain, many}'::text[]) name, generate_series(1, $count)");
	return;
}

# The statistics that are stale are those of the size before.
my $sent = 0;
for my $count ($size / 10, $size, 10 * $size)
{
	add_others($count - $sent);
	$sent = $count;
	measure('stale', $count);
	$session->query('ANALYZE sb.stored_message, sb.stored_entity');
	measure('fresh', $count);
	$session->query(q{BEGIN; DELETE FROM pg_statistic WHERE starelid = 'sb.stored_message'::regclass});
	measure('no', $count);
	$session->query('ROLLBACK');
}
for my $statistics (@statistics)
{
	for my $query (@queries)
	{
		stays_flat("with $statistics statistics, $query", $size, sub { $work{$statistics}{$query}{ $_[0] } });
	}
}

$session->quit;
done_testing();
