# A dump is not restored into a database that has entities of its own.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $directory = PostgreSQL::Test::Utils::tempdir();

# Each has options for pg_dump, and the command that restores, which goes on after an error.
my %forms = (
	plain => [ [], [ 'psql', '--no-psqlrc', '--file' ] ],
	inserts => [ ['--inserts'], [ 'psql', '--no-psqlrc', '--file' ] ],
	secured => [ ['--format=custom'], [ 'pg_restore', '--enable-row-security' ] ],
	parallel => [ ['--format=directory'], [ 'pg_restore', '--jobs=4' ] ]);

sub dump_to
{
	my ($file, @options) = @_;
	system_or_bail('pg_dump', @options, '--no-sync', "--file=$directory/$file", $node->connstr('postgres'));
	return;
}

# Returns the errors.
sub restore
{
	my ($form, $file, $database) = @_;
	return (run_command([ @{ $forms{$form}[1] }, "$directory/$file", '--dbname', $node->connstr($database) ]))[1];
}

sub contents
{
	my ($database) = @_;
	my @tables = qw(stored_entity stored_rule stored_grant stored_access_key accepted_id stored_message shared_body);

	return $node->query(join(';', map { "SELECT t::text FROM sb.$_ t ORDER BY 1" } @tables), $database);
}

dump_to('empty');
create_states($node, 'postgres');
dump_to($_, @{ $forms{$_}[0] }) for keys %forms;

for my $form (sort keys %forms)
{
	# The restore also sets the sequences, to values below those in use here.
	$node->create_database($form);
	$node->query(
		q{SELECT count(sb.create_queue('own' || n)) FROM generate_series(1, 20) n;
		  SELECT count(*) FROM sb.send_batch('own1', array_fill('old'::text, '{200}'))}, $form);
	my $before = contents($form);

	like(restore($form, $form, $form), qr/already has queues or topics.*Restore into a new database/s, "$form: refused");
	is(contents($form), $before, "$form: with nothing mixed");
	$node->restart if $form eq 'plain';
	$node->query(q{SELECT sb.send('own1', 'new'), sb.send(sb.create_queue('later'), 'alone')}, $form);
	is($node->take_all('own1', $form), 'old,' x 200 . 'new', "$form: the queue goes on in order");
	is($node->take_all('later', $form), 'alone', "$form: and a new one is a queue of its own");
}

$node->create_database('twice');
$node->query(q{SELECT sb.create_queue('brief'), sb.send('brief', 'm'), sb.drop_entity('brief')}, 'twice');
$node->wait_until('NOT EXISTS (SELECT FROM sb.dropped_entity)', 'twice');
unlike(restore('plain', 'empty', 'twice'), qr/cannot restore/, 'a database whose entities have gone takes a restore');
unlike(restore('parallel', 'parallel', 'twice'), qr/cannot restore/, 'and another, if that brought none');
like(restore('plain', 'plain', 'twice'), qr/table "stored_message" into a database that already has/, 'but not once it has some');
$node->query('DELETE FROM states.original a USING states.original b WHERE a = b AND a.ctid > b.ctid', 'twice');
check_states($node, 'twice', 'which stay as they were');

dump_to('partial', '--exclude-table-data=sb.stored_message');
for my $between ('SELECT', q{SELECT sb.create_queue('own')})
{
	$node->query('SET client_min_messages = warning; DROP DATABASE IF EXISTS partial');
	$node->create_database('partial');
	restore('plain', 'partial', 'partial');
	$node->query($between, 'partial');
	like(restore('plain', 'plain', 'partial'), qr/table "stored_message" into a database that already has/,
		"a table that one restore left out is refused to the next, after $between");
}

$node->create_database('finished');
$node->query(
	q{SELECT sb.create_queue('q', duplicate_window => '1 h'), sb.send('q', 'first', message_id => 'once');
	  SELECT sb.purge('q'); VACUUM sb.stored_message}, 'finished');
restore('plain', 'empty', 'finished');
$node->query(q{SELECT sb.send('q', 'again', message_id => 'once')}, 'finished');
is($node->take_all('q', 'finished'), '', 'a refused restore does not have numbers issued again, which would hide a duplicate');

$node->create_database('strict');
$node->query('ALTER DATABASE strict SET default_transaction_isolation = serializable');
unlike(restore('parallel', 'parallel', 'strict'), qr/could not serialize|cannot restore/, 'serializable loaders do not conflict');
check_states($node, 'strict', 'and restore everything');

is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
