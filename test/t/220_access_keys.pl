# Access keys across connections, transactions and dumps.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Token qw(use_token);
use Test::More;

my $node = Sbmsg::Node->start_new('main');
my $gateway = $node->session;
my $one = $node->session;
my $two = $node->session;

$node->query(q{CREATE ROLE app; SELECT sb.create_queue('q'), sb.grant('send, listen', 'app', 'q')});

sub create
{
	my ($name, $role) = @_;
	return "SELECT sb.create_access_key('$name', '" . ($role // 'app') . "')";
}

sub is_refused
{
	my ($sql, $name) = @_;

	like($gateway->error_of("SAVEPOINT s; $sql"), qr/28000: invalid access token/, $name);
	$gateway->query('ROLLBACK TO s');
	return;
}

# An open transaction with an old snapshot sees the latest keys.
$gateway->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM sb.entities');
my $key = $one->query('BEGIN; ' . create('k'));
is_refused(use_token('k', $key, 'q'), 'a key does not count before its commit');
$one->query('COMMIT');
is($gateway->query(use_token('k', $key, 'q')), 'q', 'and does at once after it');
$one->query(q{BEGIN; SELECT sb.drop_access_key('k')});
is($gateway->query(use_token('k', $key, 'q')), 'q', 'nor does a drop');
$one->query(q{PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'});
is_refused(use_token('k', $key, 'q'), 'until it commits');

$key = $one->query('CREATE ROLE brief; ' . create('brief', 'brief'));
is($gateway->query(use_token('brief', $key, 'q')), 'q', 'the key of another role is good');
$one->query('DROP ROLE brief');
is_refused(use_token('brief', $key, 'q'), 'until that role is dropped');
$gateway->query('COMMIT');

# The second of two waits for the first.
for my $case (
	[ create('a'), 'COMMIT', create('a'), 'SB002' ],
	[ create('b'), 'ROLLBACK', create('b'), '' ],
	[ q{SELECT sb.drop_access_key('a')}, 'ROLLBACK', create('a'), 'SB002' ],
	[ q{SELECT sb.drop_access_key('a')}, 'COMMIT', create('a'), '' ],
	[ q{SELECT sb.drop_access_key('a')}, 'COMMIT', q{SELECT sb.drop_access_key('a')}, 'SB001' ],
	[ q{SELECT sb.drop_access_key('b')}, 'ROLLBACK', q{SELECT sb.drop_access_key('b')}, '' ])
{
	my ($first, $end, $then, $state) = @$case;

	$one->query("BEGIN; $first");
	$two->begin_blocked($then);
	$one->query($end);
	is(($two->error =~ /ERROR: +(\w+)/)[0] // '', $state, "$then, after $first and $end");
}

$key = $node->query(create('kept'));
my $use = use_token('kept', $key, 'q');
like($node->error_of('DO $$ DECLARE ready text[]; BEGIN ' . ($use =~ s/SELECT/PERFORM/r) . q{; CALL sb.wait('{q}', '0', NULL, ready); END $$}),
	qr/25001: sb.wait\(\) cannot run under an access token/, 'a wait would outlast the token, and is refused');
is($node->query("BEGIN; $use; PREPARE TRANSACTION 'p'; SELECT sb.has_right('create', NULL); COMMIT PREPARED 'p'"),
	"q\nt", 'PREPARE TRANSACTION ends a token');
$_->quit for $gateway, $one, $two;

$node->query('CREATE ROLE gone; ' . create('gone', 'gone') . '; DROP ROLE gone; CREATE DATABASE restored');
my $dump = $node->basedir . '/dump.sql';
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'dump');
unlike(slurp_file($dump), qr/$key/, 'the key itself is not in the dump');
$node->query('ALTER ROLE app RENAME TO former; CREATE ROLE app');
$node->command_ok([ 'psql', '-Xq', '--set=ON_ERROR_STOP=1', '--file', $dump, 'restored' ], 'restore');
is($node->query('SELECT name, role FROM sb.access_keys', 'restored'), 'kept|app', 'keys are restored by role name, but for dropped roles');
is($node->query("BEGIN; $use; SELECT sb.has_right('send', 'q'), sb.has_right('manage', 'q')", 'restored'), "q\nt|f", 'and still sign');

done_testing();
