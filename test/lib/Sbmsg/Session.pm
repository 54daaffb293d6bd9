# A connection that stays open, and whose statements can run in the background.

package Sbmsg::Session;

use strict;
use warnings FATAL => 'all';

use Carp;

sub new
{
	my ($class, $node, $database) = @_;
	my $self = bless { node => $node, psql => $node->background_psql($database, on_error_stop => 0) }, $class;

	$self->{psql}->set_query_timer_restart;
	$self->{pid} = $self->query("\\set VERBOSITY verbose\nSELECT pg_backend_pid()");
	return $self;
}

sub node
{
	my ($self) = @_;
	return $self->{node};
}

sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

sub query
{
	my ($self, $sql) = @_;
	return $self->{psql}->query_safe($sql);
}

# Returns at once.  Collect the outcome with result() or error().
sub begin_query
{
	my ($self, $sql) = @_;
	my $output = $self->{psql}->query_until(qr/begun\n/, "\\echo begun\n$sql;\n");

	($self->{early_output}) = $output =~ /begun\n(.*)/s;
	return;
}

# As begin_query(), but returns once the statement sleeps inside sbmsg.
sub begin_waiting
{
	my ($self, $sql) = @_;

	$self->begin_query($sql);
	$self->{node}->wait_until("state = 'active' AND wait_event_type = 'Extension'
		FROM pg_stat_activity WHERE pid = $self->{pid}");
	return;
}

# As begin_query(), but returns once the statement waits for a lock.
sub begin_blocked
{
	my ($self, $sql) = @_;

	$self->begin_query($sql);
	$self->{node}->wait_until("cardinality(pg_blocking_pids($self->{pid})) > 0");
	return;
}

sub cancel
{
	my ($self) = @_;
	$self->{node}->query("SELECT pg_cancel_backend($self->{pid})");
	return;
}

sub result
{
	my ($self) = @_;
	my $output = delete($self->{early_output}) . $self->query('');

	chomp $output;
	return $output;
}

sub error
{
	my ($self) = @_;

	$self->{psql}->query('');
	my $error = $self->{psql}{stderr};
	$self->{psql}{stderr} = '';
	return $error;
}

# Returns what psql says about a statement that fails, with its SQLSTATE.
sub error_of
{
	my ($self, $sql) = @_;

	$self->begin_query($sql);
	return $self->error;
}

# Ends the client without a word to the server.  Also for one whose connection has ended, which cannot quit.
sub kill_client
{
	my ($self) = @_;

	$self->{psql}{run}->signal('KILL');
	$self->{psql}{run}->kill_kill;
	return;
}

sub wait_for_backend_exit
{
	my ($self) = @_;
	$self->{node}->wait_until("NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $self->{pid})");
	return;
}

sub quit
{
	my ($self) = @_;

	# The timer has run since the last query, however long ago that was.
	$self->{psql}{timeout}->start;
	$self->{psql}->quit;
	return;
}

1;
