# Topologies across databases and connections, and the manual's page on them.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('topology');

sub apply
{
	my ($document, $database) = @_;
	return $node->query("SELECT * FROM sb.apply_topology(\$document\$$document\$document\$, '')", $database);
}

sub first_block
{
	my ($page, $language) = @_;
	my ($block) = slurp_file($page) =~ /^```$language\n(.*?)\n```$/ms;
	return $block;
}

$node->query('\i examples/topologies/decoupling.sql');
is( $node->query('SELECT sb.topology_diagram()'),
	first_block('examples/topologies/README.md', 'mermaid'),
	'the ERP example shows its diagram');
is(apply(slurp_file('examples/topologies/erp.json')), '', 'erp.json describes the same topology');

my $export = $node->query('SELECT jsonb_pretty(sb.export_topology())');
$node->create_database($_) for qw(copy manual);
apply($export, 'copy');
is($node->query('SELECT jsonb_pretty(sb.export_topology())', 'copy'), $export, 'an export is reproduced in another database');
like(
	apply(first_block('docs/topology.md', 'json'), 'manual'),
	qr/\Abilling\|created\nsales\|created\nsales\/subscriptions\/large\|created\z/,
	"the manual's document applies");

# A byte-order mark, a comment that is not UTF-8, and an e with an acute accent that is
my $bytes = unpack 'H*', qq(\xEF\xBB\xBF/* \xE9 */{"entities": [{"entity": "q", "kind": "queue", "metadata": "\xC3\xA9"}]});
$node->create_database('latin', "ENCODING 'LATIN1' TEMPLATE template0");
$node->query("SELECT sb.apply_topology('\\x$bytes'::bytea)", 'latin');
is($node->query('SELECT ascii(metadata), length(metadata) FROM sb.entities', 'latin'), '233|1', "bytes are converted to the database's encoding");

is( $node->query(
		q{SET standard_conforming_strings = off;
		  SELECT count(*) FROM sb.apply_topology('{"entities": [{"entity": "a.b", "kind": "queue", "max_delivery_count": 120}]}');
		  SELECT max_delivery_count, sb.topology_diagram() LIKE '%"a.b<br>%' FROM sb.entities WHERE entity = 'a.b'},
		'manual'),
	"1\n120|t",
	"the caller's treatment of backslashes plays no part");

my $deployer = $node->session('manual');
$deployer->query(
	q{SELECT sb.apply_topology('{"entities": [{"entity": "sales/subscriptions/one", "kind": "subscription", "shared": false}]}')});
is($node->error_of("SELECT sb.receive('sales/subscriptions/one')", 'manual'),
	'', 'a deploy is not the consumer of an unshared subscription that it creates');
$deployer->quit;

# Deploys of the same entities in random order, half of them with something to prune
$node->create_database('race');
for my $isolation ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	# Each serialization failure is owed to one of the other clients' 30 commits.
	my $tries = $isolation eq 'SERIALIZABLE' ? 100 : 1;

	$node->pgbench(
		"--no-vacuum --client=4 --transactions=10 --max-tries=$tries --random-seed=1 race",
		0, [qr{processed: 40/40}], [qr/^(?!.*error)/s],
		"concurrent deploys all succeed in $isolation",
		{
			"deploy_$isolation" =~ tr/ /_/r => qq{
\\set version random(1, 1000)
BEGIN ISOLATION LEVEL $isolation;
SELECT sb.apply_topology(json_build_object('entities', json_agg(json_build_object(
           'entity', 'q' || n, 'kind', 'queue', 'max_delivery_count', :version, 'forward_to', 'q' || (n + 1) % 5)
           ORDER BY md5((n + :version)::text))), prune_prefix => '')
FROM generate_series(0, 4 + :version % 2 * 5) n;
COMMIT;}
		});
	is( $node->query(
			'SELECT count(DISTINCT max_delivery_count), count(*) = 5 + min(max_delivery_count) % 2 * 5 FROM sb.entities', 'race'),
		'1|t',
		'and leave exactly one of the documents');
}

$node->stop;
done_testing();
