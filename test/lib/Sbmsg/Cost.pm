# Counts work, for tests that cost does not grow.  Unlike a time, a count is the
# same on a busy machine.
#
#     my $node = start_for_counting();
#     my $session = $node->session;
#
#     stays_flat('a receive behind scheduled messages', 1000, sub {
#         my ($size) = @_;
#         $session->query("... a new queue q$size with $size of them");
#         return buffers($session, "SELECT FROM sb.receive('q$size')");
#     });

package Sbmsg::Cost;

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Exporter 'import';
use Sbmsg::Node;
use Test::More;

our @EXPORT_OK = qw(start_for_counting add_counters buffers stays_flat grows_linearly);

# Gives a node's "postgres" database buffer_count(), and the view "reads".
#
# The view has the index entries and buffers of sbmsg's own tables that this
# backend has read.  It may start again from zero between transactions, though
# not inside a procedure.
sub add_counters
{
	my ($node) = @_;
	my $module = abs_path('test/modules/buffer_count.so');

	$node->query(<<~"SQL");
		CREATE FUNCTION buffer_count() RETURNS bigint LANGUAGE c AS '$module';
		CREATE VIEW reads AS
		SELECT sum(pg_stat_get_xact_tuples_returned(oid)) AS entries, sum(pg_stat_get_xact_blocks_fetched(oid)) AS buffers
		FROM pg_class WHERE relnamespace = 'sb'::regnamespace;
		SQL
	return;
}

# Returns a node that has those counters, and where nothing runs but the test's
# own statements.  Sbmsg::Clock stands in for the worker.
sub start_for_counting
{
	my (@settings) = @_;
	my $node = Sbmsg::Node->start_new('main', 'autovacuum = off', 'max_worker_processes = 0', 'log_statement = none', @settings);

	add_counters($node);
	return $node;
}

# Returns how many buffers the statements use, with their commits.  They may be
# "CALL worker_round()", in a session of Sbmsg::Clock.
#
# System catalogs count too, so a session's first call of a function costs more.
sub buffers
{
	my ($session, $statements) = @_;
	my $before = $session->query('SELECT buffer_count()');

	$session->query($statements);
	return $session->query('SELECT buffer_count()') - $before;
}

# The first run fills the caches, which would otherwise make the small size look dear.
sub _check_growth
{
	my ($name, $size, $count_work, $factor) = @_;
	my (undef, $small, $large) = map { $count_work->($_) } int($size / 10) || 1, $size, 10 * $size;

	local $Test::Builder::Level = $Test::Builder::Level + 2;
	return ok($small > 0 && $large <= $factor * $small, "$name: $small at $size, and $large at " . 10 * $size);
}

# The code is given a size, and returns the work that it counted, in any unit.
# It is called with a tenth of the size, the size, and ten times the size.  The
# margin allows for indexes growing taller.
sub stays_flat
{
	my ($name, $size, $count_work) = @_;
	return _check_growth("$name stays flat", $size, $count_work, 2);
}

# As stays_flat(), for work that must touch each item.
sub grows_linearly
{
	my ($name, $size, $count_work) = @_;
	return _check_growth("$name grows linearly", $size, $count_work, 15);
}

1;
