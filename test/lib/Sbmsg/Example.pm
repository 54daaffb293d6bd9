# One of the example consumers, running against the server that PGPORT names.

package Sbmsg::Example;

use strict;
use warnings FATAL => 'all';

use parent 'Sbmsg::Program';

use Test::More;

my %programs = (
	'C' => 'examples/consumer',
	'Python' => 'examples/consumer.py',
	'Node.js' => 'examples/consumer.js');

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
	my $self = $class->SUPER::start($programs{$language}, "$name-$language");

	$self->{name} = "$name-$language";
	return $self;
}

sub name
{
	my ($self) = @_;
	return $self->{name};
}

# The condition that its wait has reached the server.
sub is_waiting
{
	my ($self) = @_;
	return "count(*) = 1 FROM pg_stat_activity WHERE application_name = '$self->{name}'
	        AND state = 'active' AND query LIKE 'CALL sb.wait%'";
}

1;
