# Moves time by hand, on a server that was started with no worker slot.  The
# clock is per connection, so all who take part get theirs from session().

package Sbmsg::Clock;

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);

# Minute 0 is a day ago, so whatever goes by the real clock comes later.
sub new
{
	my ($class, $node, $database) = @_;
	my $self = bless { node => $node, database => $database, minute => 0, sessions => [] }, $class;
	my $module = abs_path('test/modules/stand_in.so');

	$node->add_clock($database);
	$self->{origin} = $node->query(<<~SQL, $database);
		CREATE OR REPLACE PROCEDURE worker_round() LANGUAGE c AS '$module';
		SELECT now() - interval '1 day';
		SQL
	$self->{worker} = $self->session;
	return $self;
}

sub _setting
{
	my ($self) = @_;
	return "SELECT set_clock(timestamptz '$self->{origin}' + interval '$self->{minute} min')";
}

sub session
{
	my ($self) = @_;
	my $session = $self->{node}->session($self->{database});

	$session->query($self->_setting);
	push @{ $self->{sessions} }, $session;
	return $session;
}

# For a session that will be busy, or gone, while time moves.
sub leave_behind
{
	my ($self, $session) = @_;
	$self->{sessions} = [ grep { $_ != $session } @{ $self->{sessions} } ];
	return $session;
}

sub set_forward
{
	my ($self, $minutes) = @_;

	$self->{minute} += $minutes;
	$_->query($self->_setting) for @{ $self->{sessions} };
	return;
}

# Sets the clock forward, and then does what the worker would.
sub advance
{
	my ($self, $minutes) = @_;

	$self->set_forward($minutes);
	$self->{worker}->query('CALL worker_round(); CALL worker_round()');
	return;
}

sub quit
{
	my ($self) = @_;
	$_->quit for @{ $self->{sessions} };
	return;
}

1;
