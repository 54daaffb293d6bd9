# A dump taken under traffic restores every entity, rule and message.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $directory = PostgreSQL::Test::Utils::tempdir();
my $traffic = Sbmsg::Traffic->new($node)->add_handler;

create_states($node, 'postgres');
$node->query(
	q{CREATE ROLE keeper LOGIN;
	  ALTER DATABASE postgres OWNER TO keeper;
	  GRANT USAGE ON SCHEMA states, traffic TO keeper;
	  GRANT SELECT ON ALL TABLES IN SCHEMA states, traffic TO keeper;
	  GRANT SELECT ON ALL SEQUENCES IN SCHEMA traffic TO keeper;
	  SELECT sb.create_queue('dropped'), sb.send('dropped', 'unpurged')});

# The row lock keeps the worker from purging the dropped queue's message.
my $holder = $node->session;
$holder->query(q{SELECT sb.create_queue('replies', temporary => true), sb.send('replies', 'unpurged')});
$holder->query(q{BEGIN; SELECT FROM sb.stored_message WHERE body = 'unpurged' FOR UPDATE});
$node->query(q{SELECT sb.drop_entity('dropped')});

# Each is a name, options for pg_dump, and the command that restores.
my @psql = ('psql', '--no-psqlrc', '--set=ON_ERROR_STOP=1', '--file');
my @forms = (
	[ 'plain', [], [@psql] ],
	[ 'custom', [ '--format=custom', '--username=keeper' ], [ 'pg_restore', '--single-transaction' ] ],
	[ 'parallel', [ '--format=directory', '--jobs=3' ], [ 'pg_restore', '--jobs=3' ] ],
	@{
		short_or_long(
			[],
			[
				[ 'inserts', ['--column-inserts'], [@psql] ],
				[ 'tar', ['--format=tar'], ['pg_restore'] ],
				[ 'custom_parallel', ['--format=custom'], [ 'pg_restore', '--jobs=8' ] ]
			])
	});

my %history;
$traffic->start;
for my $form (@forms)
{
	my ($name, $options) = @$form;

	$history{$name} = $traffic->advance->history;
	$node->command_ok([ 'pg_dump', @$options, '--no-sync', "--file=$directory/$name", 'postgres' ], "$name: dump");
}
$traffic->stop;
$traffic->check('the traffic is none the worse');

sub check_copy
{
	my ($database, $form, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	check_states($node, $database, "$name: every state is restored");
	$traffic->check("$name: and so is the traffic", database => $database, history => $history{$form});
	return;
}

for my $form (@forms)
{
	my ($name, undef, $restore) = @$form;

	$node->query("CREATE DATABASE $name");
	$node->command_ok([ @$restore, "$directory/$name", "--dbname=$name" ], "$name: restore");
	is($node->query(q{SELECT count(*) FROM sb.stored_message WHERE body = 'unpurged'}, $name),
		0, "$name: the messages of dropped and temporary queues are left out");
	check_copy($name, $name, $name);
}
is($node->query(q{SELECT count(*) FROM sb.stored_message WHERE body = 'unpurged'}), 2, 'though the source still has them');
$holder->quit;

# The cursors of this database are past every message by now.
$node->command_ok([ 'pg_restore', '--clean', '--if-exists', '--dbname=plain', "$directory/custom" ],
	'a restore over a database that is in use');
check_copy('plain', 'custom', 'with --clean');

$node->query('CREATE DATABASE untriggered');
$node->command_ok([ 'pg_restore', @$_, '--dbname=untriggered', "$directory/custom" ], "a restore with @$_")
  for ['--schema-only'], [ '--data-only', '--disable-triggers' ];
$node->query('SELECT sb.reset_hints()', 'untriggered');
check_copy('untriggered', 'custom', 'without triggers');

# A restore that stalls between a topic's due message and its rules.
$node->create_database('source');
$node->query(
	q{SELECT sb.create_topic('t'), sb.create_subscription('t', 's'), sb.send('t', 'due', delay => '1 h');
	  CREATE DATABASE stalled}, 'source');
my ($script) = run_command([ 'pg_dump', $node->connstr('source') ]);
my $stall = q{
	UPDATE sb.stored_message SET available_at = now(), timer_at = now(), scheduled_at = now();
	SELECT pg_sleep(2);
};
ok($script =~ s/(^COPY sb\.stored_message .*?)(^COPY sb\.stored_rule )/$1$stall$2/ms, 'rules are restored after messages');
$node->query($script, 'stalled');
is($node->query(q{SELECT body FROM sb.receive('t/subscriptions/s', wait => '60 s')}, 'stalled'),
	'due', 'and the worker waits for them');

is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
