# Carries messages in every state from an earlier sbmsg to this one.
#
# scripts/check-upgrade runs this, with two trees that "make install" has
# filled and a copy of the server to put them in.  Sbmsg::States is the earlier
# commit's, so it asks only for what that version could do.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Test::More;

my ($old_files, $new_files, $server) = @ARGV;

# As a package manager does, this removes the files of the version before.
sub install
{
	my ($files) = @_;

	system_or_bail('find', $server, '-type', 'f', '-name', 'sbmsg*', '-delete');
	system_or_bail('cp', '-R', "$files/.", $server);
	return;
}

# The states are compared as whole rows of views, to which a later version may
# add columns.  Keep the comparison to those that there are now.
sub pin_view_columns
{
	my ($node) = @_;
	my $definition = $node->query(q{SELECT pg_get_functiondef('states.contents'::regproc)});

	for my $view ($definition =~ /FROM (sb\.\w+) /g)
	{
		my $columns = $node->query("SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum)
		                            FROM pg_attribute WHERE attrelid = '$view'::regclass");

		$definition =~ s/FROM \Q$view\E /FROM (SELECT $columns FROM $view) /;
	}
	$node->query($definition);
	return;
}

# Everything but the data.  pg_dump leaves out the members of an extension, so
# this disowns them, which spoils the database for any other use.
sub save_schema
{
	my ($node, $database) = @_;
	my $file = "$PostgreSQL::Test::Utils::tmp_check/$database.sql";

	append_to_file($file, $node->query(<<~'SQL', $database) . "\n");
		SELECT oid AS extension FROM pg_extension WHERE extname = 'sbmsg' \gset
		SELECT 'version ' || extversion FROM pg_extension WHERE oid = :extension;
		SELECT format('dump %s %s', member::regclass, condition)
		FROM pg_extension, unnest(extconfig, extcondition) AS config (member, condition)
		WHERE oid = :extension ORDER BY 1;
		WITH member AS (
		    DELETE FROM pg_depend WHERE refclassid = 'pg_extension'::regclass AND refobjid = :extension AND deptype = 'e'
		    RETURNING classid, objid),
		initial_privileges AS (
		    DELETE FROM pg_init_privs USING member WHERE (classoid, objoid) = (classid, objid))
		SELECT 'member ' || pg_describe_object(classid, objid, 0) FROM member ORDER BY 1;
		SQL

	my ($dump, $errors) = run_command([ 'pg_dump', '--schema-only', '--dbname', $node->connstr($database) ]);
	BAIL_OUT("pg_dump left out sbmsg's tables: $errors") if $dump !~ /^CREATE TABLE sb\./m;
	append_to_file($file, $dump =~ s/^\\(un)?restrict .*//mgr);    # a random key
	return $file;
}

install($old_files);
my $node = Sbmsg::Node->start_new('main');
create_states($node, 'postgres');
pin_view_columns($node);
$node->stop;

install($new_files);
$node->start;
my ($old_version, $new_version) = split /\|/,
  $node->query("SELECT installed_version, default_version FROM pg_available_extensions WHERE name = 'sbmsg'");
if ($old_version ne $new_version)
{
	is($node->error_of('SET client_min_messages = warning; ALTER EXTENSION sbmsg UPDATE'),
		'', "the update from $old_version to $new_version");
}
check_states($node, 'postgres', 'the data is whole');

$node->query('CREATE DATABASE fresh');
$node->query('CREATE EXTENSION sbmsg', 'fresh');
my ($differences, $errors) = run_command([ 'diff', '-u', map { save_schema($node, $_) } qw(postgres fresh) ]);
is($differences . $errors, '', "the schema equals a fresh install's");

$node->stop;
done_testing();
