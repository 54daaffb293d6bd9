# Making sure of a subscription that is not durable, just as its last consumer leaves.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my ($leaver, $joiner) = map { $node->session } 1 .. 2;

$node->query(q{SELECT sb.create_topic('t')});

# The gate holds up the joiner after it has found the subscription alive.
$node->add_gate('sb.stored_entity', 'metadata', q{metadata = 'new'});

for my $shared (qw(true false))
{
	my $path = "t/subscriptions/$shared";
	my $create = "SELECT sb.create_subscription('t', '$shared', durable => false, shared => $shared, or_replace => true";

	$leaver->query("$create); SELECT sb.send('t', 'old'), pg_advisory_lock(1)");
	$joiner->begin_blocked("$create, metadata => 'new')");
	$leaver->query("SELECT sb.detach('$path')");
	$leaver->query('SELECT pg_advisory_unlock(1)');
	is($joiner->result, $path, "shared => $shared: the call succeeds");

	$node->query(q{SELECT sb.send('t', 'new')});
	is($joiner->query("SELECT body FROM sb.receive('$path', 10)"), 'new', 'with a new subscription');
}

done_testing();
