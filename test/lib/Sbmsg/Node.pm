# A test cluster with sbmsg installed in its "postgres" database.

package Sbmsg::Node;

use strict;
use warnings FATAL => 'all';

use parent 'PostgreSQL::Test::Cluster';

use Carp;
use PostgreSQL::Test::Utils ();
use Sbmsg::Session;

# Each setting is a line for postgresql.conf.
sub start_new
{
	my ($class, $name, @settings) = @_;
	my $self = bless PostgreSQL::Test::Cluster->new($name), $class;

	$self->init(allows_streaming => 1, extra => [ '--encoding=UTF8', '--no-locale' ]);
	$self->append_conf('postgresql.conf', $_)
	  for 'max_connections = 40', 'shared_buffers = 32MB', 'max_prepared_transactions = 20', @settings;
	$self->start;
	$self->query('CREATE EXTENSION sbmsg');
	return $self;
}

# Starts a streaming standby of this node.
sub start_standby
{
	my ($self, $name, @settings) = @_;
	my $standby = bless PostgreSQL::Test::Cluster->new($name), ref $self;

	$self->backup($name);
	$standby->init_from_backup($self, $name, has_streaming => 1);
	$standby->append_conf('postgresql.conf', $_) for @settings;
	$standby->start;
	return $standby;
}

# Creates another database with sbmsg installed.
sub create_database
{
	my ($self, $database) = @_;

	$self->query("CREATE DATABASE $database");
	$self->query('CREATE EXTENSION sbmsg', $database);
	return;
}

sub query
{
	my ($self, $sql, $database) = @_;
	return $self->safe_psql($database // 'postgres', $sql);
}

# Returns what psql says about a statement that fails, with its SQLSTATE.
sub error_of
{
	my ($self, $sql, $database) = @_;
	my (undef, undef, $error) = $self->psql($database // 'postgres', "\\set VERBOSITY verbose\n$sql");
	return $error;
}

# The condition is whatever may follow SELECT.
sub eventually
{
	my ($self, $condition, $database) = @_;
	return $self->poll_query_until($database // 'postgres', "SELECT $condition");
}

sub wait_until
{
	my ($self, $condition, $database) = @_;
	$self->eventually($condition, $database) or croak "timed out waiting for $condition";
	return;
}

# Lets time pass, for a timer to run out or for something not to happen.
sub let_pass
{
	my ($self, $interval) = @_;
	$self->query("SELECT pg_sleep_for('$interval')");
	return;
}

# Receives and deletes what is there now, and returns the bodies in order.
sub take_all
{
	my ($self, $entity, $database) = @_;
	return $self->query(
		"SELECT string_agg(body, ',') FROM sb.receive('$entity', 10000, mode => 'receive_and_delete')",
		$database);
}

# Waits for the database's worker to run, and returns its process id.
sub worker_pid
{
	my ($self, $database) = @_;
	my $worker = "FROM pg_stat_activity WHERE backend_type = 'sbmsg worker' AND datname = '$database'";
	my $pid = '';

	while ($pid eq '')
	{
		$self->wait_until("count(*) > 0 $worker");
		$pid = $self->query("SELECT max(pid) $worker");
	}
	return $pid;
}

# The errors and warnings of sbmsg's own processes, and any crash.  Only a
# client's lines have an application name ahead of their severity.
sub background_trouble
{
	my ($self) = @_;
	my @lines = split /^/, PostgreSQL::Test::Utils::slurp_file($self->logfile);

	return join '', grep { /\[\d+\] +(?:ERROR|WARNING):|PANIC:|terminated by signal/ } @lines;
}

sub session
{
	my ($self, $database) = @_;
	return Sbmsg::Session->new($self, $database // 'postgres');
}

1;
