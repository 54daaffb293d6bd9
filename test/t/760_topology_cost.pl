# Applying a topology takes work and memory in proportion to the document.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Cost qw(start_for_counting buffers grows_linearly);
use Test::More;

my $node = start_for_counting();
my $session = $node->session;

# Each shape makes that many entities or rules, under a prefix of its own.  The rules have actions,
# since adding one without reads up to 32 others, and those share fewer pages as they multiply.
$session->query(<<'SQL');
SET client_min_messages = warning;
CREATE FUNCTION document(shape text, size integer) RETURNS jsonb BEGIN ATOMIC
    SELECT jsonb_build_object('entities', jsonb_build_array(jsonb_build_object('entity', topic, 'kind', 'topic')) || CASE shape
        WHEN 'queues' THEN jsonb_agg(jsonb_build_object('entity', topic || '/' || n, 'kind', 'queue', 'forward_to', topic))
        WHEN 'subscriptions' THEN jsonb_agg(jsonb_build_object('entity', topic || '/subscriptions/' || n, 'kind', 'subscription'))
        WHEN 'rules' THEN jsonb_build_object('entity', topic || '/subscriptions/s', 'kind', 'subscription', 'rules',
                                             jsonb_agg(jsonb_build_object('name', 'r' || n, 'action', 'SET a = ' || n))) END)
    FROM concat(shape, size) topic, generate_series(1, size) n GROUP BY topic;
END;
SQL

for my $shape (qw(queues subscriptions rules))
{
	grows_linearly(
		"applying a topology of $shape", 60,
		sub {
			my ($size) = @_;
			return buffers($session, "BEGIN; SELECT count(*) FROM sb.apply_topology(document('$shape', $size)); ROLLBACK");
		});
}

$session->quit;
done_testing();
