# A program that runs in the background, and is killed if it outlasts the test.

package Sbmsg::Program;

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils ();
use Test::More;

my @running;

END
{
	local $? = $?;
	$_->{harness}->kill_kill(grace => 1) for @running;
}

sub start
{
	my ($class, @command) = @_;
	my $self = bless { output => '' }, $class;

	$self->{harness} = IPC::Run::start(\@command, '&>', \$self->{output},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	push @running, $self;
	return $self;
}

sub output
{
	my ($self) = @_;
	return $self->{output};
}

sub forget_output
{
	my ($self) = @_;
	$self->{output} = '';
	return;
}

sub wait_for_output
{
	my ($self, $pattern) = @_;
	$self->{harness}->pump until $self->{output} =~ $pattern;
	return;
}

sub signal
{
	my ($self, $signal) = @_;
	$self->{harness}->signal($signal);
	return;
}

# Waits for it to exit, and returns whether it succeeded.
sub finish
{
	my ($self) = @_;

	@running = grep { $_ != $self } @running;
	return $self->{harness}->finish;
}

sub exits_cleanly
{
	my ($self, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok($self->finish, $test_name) or diag($self->{output});
	return;
}

1;
