# Runs the gateway's tests, which are files of JavaScript or Python in
# test/gateway, against a real server.  Each makes a database of its own, and
# starts the gateways that it needs.

package Sbmsg::Gateway;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

our @EXPORT_OK = qw(run_gateway_tests);

my $directory = 'test/gateway';

sub _command_for
{
	my ($file) = @_;

	return [ '/usr/bin/python3', "$directory/$file" ] if $file =~ /\.py$/;
	return [ 'node', "--test-reporter=./$directory/support/reporter.js", "$directory/$file" ];
}

# Each case that the file reports becomes a test here.
sub _run_file
{
	my ($file) = @_;
	my ($report, $errors, $cases) = ('', '', 0);
	my $harness = IPC::Run::harness(_command_for($file), '<', \undef, '>', \$report, '2>', \$errors,
		IPC::Run::timeout(3 * $PostgreSQL::Test::Utils::timeout_default));
	my $succeeded = eval { $harness->run };

	$errors .= $@;
	$harness->kill_kill(grace => 5) if $@;

	for my $line (split /\n/, $report)
	{
		if ($line =~ /^(not )?ok - (.*)/)
		{
			ok(!$1, "$file: $2");
			$cases++;
		}
		else
		{
			diag($line =~ s/^# //r);
		}
	}
	cmp_ok($cases, '>', 0, "$file ran some tests");
	ok($succeeded, "$file ended well") ? note($errors) : diag($errors);
	return;
}

# The whole of a TAP test but its done_testing().
sub run_gateway_tests
{
	my (@files) = @_;

	# scripts/test provides these, but "make installcheck" does not.
	plan skip_all => 'SBMSG_TEST_GATEWAY does not name the gateway' if !$ENV{SBMSG_TEST_GATEWAY};

	my $node = Sbmsg::Node->start_new('main', 'log_statement = none');

	local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} =
	  ($node->host, $node->port, $node->query('SELECT user'), 'postgres');
	local @ENV{qw(SBMSG_TEST_PGDATA SBMSG_TEST_SERVER_LOG)} = ($node->data_dir, $node->logfile);
	delete local $ENV{PGAPPNAME};    # the tests know a gateway by its own name
	_run_file($_) for @files;

	is($node->background_trouble, '', 'the server had no trouble');
	$node->stop;
	return;
}

1;
