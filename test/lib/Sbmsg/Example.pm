# One of the example consumers, running against the server that PGPORT names.

package Sbmsg::Example;

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my %programs = (
	'C' => 'examples/consumer',
	'Python' => 'examples/consumer.py',
	'Node.js' => 'examples/consumer.js');
my @running;

END
{
	local $? = $?;
	$_->{harness}->kill_kill(grace => 1) for @running;
}

# scripts/test provides the drivers, but "make installcheck" may lack them.
sub missing_driver
{
	my ($language) = @_;

	return 'psycopg' if $language eq 'Python' && system('/usr/bin/python3', '-c', 'import psycopg') != 0;
	return 'pg' if $language eq 'Node.js' && !-d 'examples/node_modules/pg';
	return;
}

# Runs the code as a subtest for each language, which is its argument.
sub for_each_language
{
	my ($code) = @_;

	for my $language (sort keys %programs)
	{
		subtest $language => sub {
			my $driver = missing_driver($language);

			plan skip_all => "$driver is not installed" if $driver;
			$code->($language);
		};
	}
	return;
}

sub start
{
	my ($class, $language, $name) = @_;
	my $self = bless { name => "$name-$language", output => '' }, $class;

	$self->{harness} = IPC::Run::start([ $programs{$language}, $self->{name} ],
		'&>', \$self->{output}, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	push @running, $self;
	return $self;
}

sub name
{
	my ($self) = @_;
	return $self->{name};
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

# The condition that its wait has reached the server.
sub is_waiting
{
	my ($self) = @_;
	return "count(*) = 1 FROM pg_stat_activity WHERE application_name = '$self->{name}'
	        AND state = 'active' AND query LIKE 'CALL sb.wait%'";
}

sub signal
{
	my ($self, $signal) = @_;
	$self->{harness}->signal($signal);
	return;
}

sub exits_cleanly
{
	my ($self, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	@running = grep { $_ != $self } @running;
	ok($self->{harness}->finish, $test_name) or diag($self->{output});
	return;
}

1;
