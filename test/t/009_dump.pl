# pg_dump and restore keep every entity, rule and message.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

$node->query('CREATE ROLE keeper LOGIN; CREATE DATABASE source OWNER keeper');
$node->query('CREATE EXTENSION sbmsg', 'source');
create_states($node, 'source');
$node->query(<<'SQL', 'source');
GRANT SELECT ON remembered, original TO keeper;
SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 'all');
SELECT sb.create_subscription('t', 'red', filter => 'colour = @c', parameters => '{"@c": "red"}', action => 'SET seen = 1');
SELECT sb.create_rule('t/subscriptions/red', 'urgent', correlation => '{"subject": "urgent"}');
SELECT sb.send('t', string_agg(md5(n::text), ''), properties => '{"colour": "red"}') FROM generate_series(1, 2000) n;
SELECT sb.create_queue('dropped'), sb.send('dropped', 'gone'), sb.drop_entity('dropped');
SQL
is($node->query('SELECT count(*) FROM sb.shared_body', 'source'), 1, 'the source has a shared body');

my $contents = 'TABLE sb.entities ORDER BY 1; TABLE sb.rules ORDER BY 1, 2; SELECT md5(m::text) FROM sb.messages m ORDER BY 1';
my $expected = $node->query($contents, 'source');
my $large_body = $node->query(q{SELECT md5(body) FROM sb.peek('t/subscriptions/all')}, 'source');

my @psql = ('psql', '--no-psqlrc', '--set=ON_ERROR_STOP=1', '--file');
for my $case (
	[ 'plain', ['--format=plain'], [@psql] ],
	[ 'custom', ['--format=custom'], [ 'pg_restore', '--single-transaction' ] ],
	[ 'parallel', ['--format=custom'], [ 'pg_restore', '--jobs=3' ] ],
	[ 'owner', [ '--format=custom', '--username=keeper' ], ['pg_restore'] ])
{
	my ($name, $dump_options, $restore) = @$case;

	$node->query("CREATE DATABASE $name");
	$node->command_ok([ 'pg_dump', @$dump_options, "--file=$dump", 'source' ], "$name: dump");
	$node->command_ok([ @$restore, $dump, "--dbname=$name" ], "$name: restore");

	is($node->query($contents, $name), $expected, "$name: the views show the same");
	is($node->query(q{SELECT count(*) FROM sb.stored_message WHERE body = 'gone'}, $name),
		0, "$name: a dropped queue's messages are left out");
	check_states($node, $name, "$name: every state works");

	is( $node->query(
			"SELECT md5(body) FROM sb.receive('t/subscriptions/$_', mode => 'receive_and_delete')", $name),
		$large_body,
		"$name: subscription $_ has the shared body") for qw(all red);
	$node->query(
		q{SELECT sb.send('t', 'red', properties => '{"colour": "red"}'), sb.send('t', 'plain'),
		         sb.send('t', 'urgent', subject => 'urgent')}, $name);
	is($node->take_all('t/subscriptions/red', $name), 'red,urgent', "$name: the rules route");
	$node->query(q{SELECT sb.create_queue('new')}, $name);
	is($node->take_all('new', $name), '', "$name: a new queue inherits no messages");
}

done_testing();
