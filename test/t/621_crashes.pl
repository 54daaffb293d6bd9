# Producers and consumers work on while backends, handlers, the worker and the
# server are killed at random.  test/crash has the clients, and the checks of their
# history.

use strict;
use warnings FATAL => 'all';

use JSON::PP;
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Scale qw(seed short_or_long);
use Test::More;

plan skip_all => 'psycopg is not installed' if system('/usr/bin/python3', '-c', 'import psycopg') != 0;

my $seed = seed();
my ($kills, $messages, $batch) = @{ short_or_long([ 12, 20_000, 50 ], [ 204, 1_000_000, 200 ]) };

# A kill loses the WAL that is still in the server's buffers, with or without
# fsync.  A slow WAL writer leaves more of it there.
my $node = Sbmsg::Node->start_new(
	'main',
	'restart_after_crash = on',
	'log_statement = none',
	'log_min_error_statement = panic',
	'log_checkpoints = off',
	'wal_writer_delay = 10s',
	'wal_buffers = 16MB',
	'shared_buffers = 128MB',
	'autovacuum_naptime = 1s');
$node->stop;

my $output;
IPC::Run::run(
	[
		'test/crash/run', '--directory', $node->data_dir, '--conninfo', $node->connstr('postgres'),
		'--log', $node->logfile, "--seed=$seed", "--kills=$kills", "--messages=$messages", "--batch=$batch"
	],
	'>', \$output) or die "test/crash/run failed with seed $seed";
my ($figures, $breaches) = @{ decode_json($output) }{qw(figures breaches)};

for my $name (sort keys %$breaches)
{
	is($breaches->{$name}{count}, 0, $name) or diag(join "\n", "with seed $seed:", @{ $breaches->{$name}{first} });
}

cmp_ok($figures->{kills}, '>=', $kills, "there were $kills kills");
cmp_ok($figures->{'acknowledged messages'}, '>=', $messages, "and $messages messages");
cmp_ok($figures->{$_}, '>', 0, "$_: $figures->{$_}") for sort keys %$figures;

my @log = split /\n/, slurp_file($node->logfile);
is_deeply([ grep { /PANIC|TRAP:|lost track|terminated by signal (?!9:)/ } @log ], [], 'nothing crashed but what was killed');
is_deeply([ grep { /ERROR:/ && !/lock is not held|lock has expired|not held under a session|it is locked|canceling autovacuum|on purpose/ } @log ],
	[], 'the server logged no error but lost and busy locks');

done_testing();
