# The example programs, and leases, through PgBouncer in transaction mode.

use strict;
use warnings FATAL => 'all';

use List::Util qw(first uniq);
use PostgreSQL::Test::Utils;
use Sbmsg::Example;
use Sbmsg::Node;
use Sbmsg::Program;
use Test::More;

my $pgbouncer = first { -x } map { "$_/pgbouncer" } split(/:/, $ENV{PATH}), '/usr/sbin';
plan skip_all => 'PgBouncer is not installed' if !$pgbouncer;

my $node = Sbmsg::Node->start_new('main');
my $user = $node->query('SELECT user');
$node->query(slurp_file('examples/schema.sql'));

# Round robin gives each transaction a different server connection from the last.
my $directory = PostgreSQL::Test::Utils::tempdir_short();
append_to_file("$directory/pgbouncer.ini", <<~"INI");
	[databases]
	postgres = host=@{[ $node->host ]} port=@{[ $node->port ]} user=$user
	[pgbouncer]
	unix_socket_dir = $directory
	listen_port = 6432
	auth_type = any
	pool_mode = transaction
	default_pool_size = 4
	server_round_robin = 1
	log_connections = 0
	log_disconnections = 0
	INI

Sbmsg::Program->start($pgbouncer, "$directory/pgbouncer.ini")->wait_for_output(qr/process up/);

local @ENV{qw(PGHOST PGPORT PGUSER)} = ($directory, 6432, $user);
my $pooled = "host=$directory port=6432 dbname=postgres";

sub pooled_query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql, connstr => $pooled);
}

# Fill the pool, so that there is a choice of server connections.
my @holders = map { $node->background_psql('postgres', extra_params => [ '--dbname', $pooled ]) } 1 .. 4;
$_->query_safe('BEGIN; SELECT 1') for @holders;
$_->query_safe('COMMIT') for @holders;
$_->quit for @holders;

system_or_bail('examples/producer', 'tea', 1);
my @pids = split /\n/, pooled_query(<<~'SQL');
	SELECT lock_token, pg_backend_pid() AS pid FROM sb.receive('orders') \gset
	SELECT :pid;
	SELECT pg_backend_pid() FROM sb.renew_lock(:'lock_token');
	SELECT pg_backend_pid() FROM sb.complete(:'lock_token');
	SQL
is(scalar(uniq @pids), 3, 'one client receives, renews and completes on three server connections');
is($node->query("SELECT count(*) FROM sb.peek('orders')"), 0, 'and the message is gone');

Sbmsg::Example::for_each_language(
	sub {
		my ($language) = @_;
		my @consumers = map { Sbmsg::Example->start($language, $_) } qw(alice bob);

		$node->query('TRUNCATE shipments');
		$node->wait_until($_->is_waiting) for @consumers;
		system_or_bail('examples/producer', (map { ("item$_", 1) } 1 .. 40), 'nothing', 0);
		$node->wait_until("count(*) = 40 AND NOT EXISTS (SELECT FROM sb.peek('orders')) FROM shipments");
		like(
			pooled_query(
				q{SELECT delivery_count, last_error
				  FROM sb.receive('orders/$deadletterqueue', 10, mode => 'receive_and_delete')}),
			qr/^3\|.*violates check constraint/,
			'an order that cannot ship is dead-lettered with its error');

		$node->wait_until($_->is_waiting) for @consumers;
		for my $consumer (@consumers)
		{
			$consumer->signal('TERM');
			$consumer->exits_cleanly('SIGTERM stops a consumer that waits behind the pooler');
		}

		my $output = join '', map { $_->output } @consumers;
		is(scalar(uniq $output =~ /(order-\d+), delivery 1: completed/g), 40, 'each order took one delivery');
		unlike($output, qr/ERROR/, 'and no statement failed');
	});

is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
done_testing();
