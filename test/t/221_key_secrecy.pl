# What signs a key's tokens is kept from those who may read or write every table, and yet is backed up.

use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256_hex);
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Token qw(use_token);
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'wal_level = logical');

$node->query(
	q{CREATE ROLE app; CREATE ROLE owner; CREATE ROLE reader IN ROLE pg_read_all_data;
	  CREATE ROLE writer IN ROLE pg_write_all_data; CREATE ROLE trusted BYPASSRLS IN ROLE pg_read_all_data;
	  ALTER DATABASE postgres OWNER TO owner; SELECT sb.reset_privileges();
	  SELECT sb.create_queue('q'), sb.send('q', 'kept'), sb.grant('listen', 'app', 'q')});

# Returns the dump's file, and what pg_dump complained of.
sub dump_as
{
	my ($role, @options) = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/dump';
	my @command = ('pg_dump', '--verbose', "--role=$role", "--file=$file", @options, $node->connstr('postgres'));

	return ($file, join "\n", (run_command(\@command))[1] =~ /(?:warning|error):.*/gi);
}

sub presenting
{
	my ($name, $secret) = @_;
	return use_token($name, $secret, 'q') =~ s/^SELECT scope/SELECT/r;
}

is((dump_as('reader'))[1], '', 'without keys, there is nothing to warn of');

my $key = $node->query(q{SELECT sb.create_access_key('k', 'app')});
my $digest = sha256_hex($key);
my $present = presenting('k', $key);
my $peek = "$present; SELECT body FROM sb.peek('q')";

# An authorization rule is in every dump, but its keys are of use only with the key that issued it.
my $rule_key = $node->query(
	qq{BEGIN; SELECT FROM sb.grant('manage', 'app', 'q'); $present;
	   SELECT FROM sb.set_authorization_rules('q', '[{"name": "r", "rights": "listen"}]');
	   SELECT sb.authorization_rules('q') -> 0 ->> 'primary_key'; COMMIT});
my $rule_peek = presenting('r', $rule_key) . q{; SELECT body FROM sb.peek('q')};
my $keys = 'SELECT name, role, created_at FROM sb.access_keys';
my $original_keys = $node->query($keys);

# Each statement shows the digest to the owner, so it would show it to the reader too if it could.
$node->query('ANALYZE');
for my $sql (
	'TABLE sb.stored_access_key',
	'COPY sb.stored_access_key TO STDOUT',
	'SELECT to_jsonb(k) FROM sb.stored_access_key k',
	'SELECT record_send(k) FROM sb.stored_access_key k',
	'SELECT digest::text::integer FROM sb.stored_access_key',
	'SELECT digest FROM sb._access_keys_to_dump()',
	'CREATE TEMP VIEW v AS TABLE sb.stored_access_key; TABLE v')
{
	my $output_for = sub { join '', ($node->psql('postgres', "SET ROLE $_[0]; $sql"))[ 1, 2 ] };

	like($output_for->('owner'), qr/$digest/, "the owner sees it with: $sql");
	unlike($output_for->('reader'), qr/$digest/, 'and the reader does not');
}
is($node->query(q{SELECT count(*) FROM pg_statistic s WHERE s::text ~ '} . $digest . q{'}), 0, 'statistics have none');

# If a guess at the digest were tested before the policy, the plan would show whether the next condition was reached.
sub tests_guess
{
	my ($role) = @_;

	return $node->query(
		"SET ROLE $role; EXPLAIN ANALYZE
		 SELECT FROM sb.stored_access_key WHERE digest > '' AND created_at < (SELECT now())") !~ /never executed/;
}
ok(tests_guess('owner'), 'the owner can test a guess');
ok(!tests_guess('reader'), 'and the reader cannot');

for my $table ('stored_access_key', 'dumped_access_key')
{
	like($node->error_of("SET ROLE writer; INSERT INTO sb.$table VALUES ('forged', 'owner', now(), sha256('known'))"),
		qr/42501/, "a writer cannot add a key through $table");
}
$node->psql('postgres', q{SET ROLE writer; UPDATE sb.stored_access_key SET digest = sha256('known')});
is($node->query("BEGIN; $peek"), 'kept', 'or replace one');

my $copies = 0;

# Restores into a new database, with each list of options in turn, and returns its name.
sub restored
{
	my ($file, @passes) = @_;
	my $database = 'copy' . ++$copies;

	$node->query("CREATE DATABASE $database");
	$node->command_ok([ 'pg_restore', '--exit-on-error', @$_, "--dbname=$database", $file ], "restore @$_") for @passes;
	return $database;
}

sub has_keys
{
	my ($database, $name) = @_;

	is($node->query("$keys; SELECT count(*) FROM sb.dumped_access_key", $database), "$original_keys\n0", $name);
	is($node->query("BEGIN; $peek", $database), 'kept', 'and they sign');
	is($node->query("BEGIN; $rule_peek", $database), 'kept', 'as do the rules that they issued');
	is($node->query('SET ROLE reader; TABLE sb.stored_access_key', $database), '', 'and are as secret');
	return;
}

for my $case (['owner'], [ 'owner', '--column-inserts' ], ['trusted'])
{
	my ($file, $complaints) = dump_as(@$case, '--format=custom');

	is($complaints, '', "dump as @$case");
	has_keys(restored($file, ['--single-transaction']), 'it has the keys');
}

my ($whole) = dump_as('owner', '--format=custom');
my $untriggered = restored($whole, ['--schema-only'], [ '--data-only', '--disable-triggers' ]);
$node->query('SELECT sb.reset_hints()', $untriggered);
$node->wait_until('count(*) = 0 FROM sb.dumped_access_key', $untriggered);
has_keys($untriggered, 'the worker takes in keys that were restored with triggers disabled');

my ($partial, $complaints) = dump_as('reader', '--format=custom');
is($complaints, 'WARNING:  this dump leaves out the access keys of sbmsg', "the reader's dump says what it lacks");
is($node->query(q{SELECT body FROM sb.peek('q'); SELECT DISTINCT role FROM sb.grants; TABLE sb.stored_access_key},
		restored($partial, ['--single-transaction'])),
	"kept\napp", 'and restores all but the keys');
unlike(slurp_file((dump_as('owner', '--exclude-table-data=sb.dumped_access_key'))[0]),
	qr/$digest/, 'the owner can leave them out');

my $subscriber = Sbmsg::Node->start_new('subscriber');
my $connection = $node->connstr('postgres');
$subscriber->query('CREATE ROLE app');
$node->query('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->query("CREATE SUBSCRIPTION follower CONNECTION \$\$$connection\$\$ PUBLICATION everything");
$subscriber->wait_for_subscription_sync;
$node->query(q{SELECT sb.create_access_key('later', 'app')});
$node->wait_for_catchup('follower', 'replay', $node->lsn('insert'));
my $digests = 'SELECT name, digest FROM sb.stored_access_key ORDER BY name';
is($subscriber->query($digests), $node->query($digests), 'a subscriber gets old and new keys');

is($node->background_trouble, '', 'the server logged no trouble');

# pg_upgrade does not run the install script, so it has to carry the guard over itself.
$subscriber->query('SET client_min_messages = warning; DROP SUBSCRIPTION follower');
$node->query(join '', q{SELECT sb.drop_access_key('later');}, map { "DROP DATABASE copy$_;" } 1 .. $copies);

my $old = $node;
$node = Sbmsg::Node->new('upgraded');
$node->init_for_upgrade_from($old);
$old->stop;
ok($node->upgrade_from($old), 'pg_upgrade');
$node->start;
has_keys('postgres', 'it keeps the keys');
like(slurp_file((dump_as('owner'))[0]), qr/$digest/, "and the owner's dump has them still");

done_testing();
