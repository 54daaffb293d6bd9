# Shared memory keeps the lanes of only so many sessions, and frees those of a dropped database.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $sessions = 12000;
my $node = Sbmsg::Node->start_new('main');
my $used = 'SELECT used_bytes FROM sb._shared_memory()';

$node->create_database('crowd');
$node->query(q{SELECT sb.create_queue('q', requires_session => true)}, 'crowd');

# Closing a session looks for messages that are left in it, which gives it a lane.
sub growth_from_new_sessions
{
	my $before = $node->query($used);

	$node->query(
		"SELECT count(sb.close_session(session_token))
		 FROM (SELECT gen_random_uuid()::text AS id FROM generate_series(1, $sessions)) s, sb.accept_session('q', id)", 'crowd');
	return $node->query($used) - $before;
}

my $at_first = $node->query($used);
my ($first, $second) = map { growth_from_new_sessions() } 1, 2;
cmp_ok($second, '<', $first / 4, "the first $sessions sessions take $first bytes, and the next $second");

$node->query('DROP DATABASE crowd');
ok($node->eventually("($used) < $at_first + $first / 10"), 'dropping their database frees them');

done_testing();
