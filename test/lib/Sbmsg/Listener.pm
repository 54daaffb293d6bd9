# A connection that keeps the notifications that it gets.

package Sbmsg::Listener;

use strict;
use warnings FATAL => 'all';

use Sbmsg::Poll qw(poll_until);

sub new
{
	my ($class, $node) = @_;
	return bless { node => $node, session => $node->session, heard => [], markers => 0 }, $class;
}

# psql shows notifications after each statement, and leaves out an empty payload.
sub query
{
	my ($self, $sql) = @_;
	my $notification = qr/^Asynchronous notification "(\w+)"(?: with payload "(.*)")? received .*\n?/m;
	my $output = $self->{session}->query($sql);

	push @{ $self->{heard} }, [ $1, $2 // '' ] while $output =~ /$notification/g;
	return $output =~ s/$notification//gr =~ s/\n\z//r;
}

# The payloads so far on a channel.
sub heard
{
	my ($self, $channel) = @_;
	return map { $_->[1] } grep { $_->[0] eq $channel } @{ $self->{heard} };
}

# How many notifications so far, on any channel, have this path for their payload.
sub heard_of
{
	my ($self, $path) = @_;
	return scalar grep { $_->[1] eq $path } @{ $self->{heard} };
}

sub hears_of
{
	my ($self, $path) = @_;
	return poll_until(sub { $self->query('SELECT'); $self->heard_of($path) });
}

sub hears
{
	my ($self, $channel) = @_;
	return poll_until(sub { $self->query('SELECT'); $self->heard($channel) });
}

# Waits for whatever the worker owes.  A round may serve the marker first, and
# its own commits may call for another, so it takes three in turn.
sub catch_up
{
	my ($self) = @_;

	for (1 .. 3)
	{
		my $marker = 'marker' . ++$self->{markers};
		my $channel = $self->query("SELECT sb.listen(sb.create_queue('$marker'))");

		$self->query("SELECT sb.send('$marker')");
		$self->hears($channel) or return 0;
	}
	return 1;
}

sub is_silent_on
{
	my ($self, $channel) = @_;
	return $self->catch_up && !$self->heard($channel);
}

sub is_silent_about
{
	my ($self, $path) = @_;
	return $self->catch_up && !$self->heard_of($path);
}

sub forget
{
	my ($self) = @_;

	$self->catch_up;
	$self->{heard} = [];
	return;
}

sub quit
{
	my ($self) = @_;
	$self->{session}->quit;
	return;
}

1;
