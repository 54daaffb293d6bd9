# How much a test does, and with which random numbers.
#
# SBMSG_TEST_LONG=1 asks for the long form, and SBMSG_TEST_SEED for another seed.

package Sbmsg::Scale;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';

our @EXPORT_OK = qw(seed short_or_long);

sub seed
{
	return $ENV{SBMSG_TEST_SEED} // 1;
}

sub short_or_long
{
	my ($short, $long) = @_;
	return $ENV{SBMSG_TEST_LONG} ? $long : $short;
}

1;
