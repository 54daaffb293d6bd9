# Waits for something that no query can show.  For one that can, see Sbmsg::Node.

package Sbmsg::Poll;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(poll_until);

# Runs the code until it returns true.  Returns false if time runs out first.
sub poll_until
{
	my ($condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($condition->())
	{
		return 0 if time > $deadline;
		usleep(20_000);
	}
	return 1;
}

1;
