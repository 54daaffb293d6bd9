# Grants survive a dump and restore, and those of a dropped role pass to nobody.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $source = Sbmsg::Node->start_new('source');
my $target = Sbmsg::Node->start_new('target');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my $grants = 'TABLE sb.grants ORDER BY 1, 2, 3';
my $denied = qr/42501: permission denied/;

# The roles are made in another order on the target, and so get other oids.
my @roles = ('sender', '"Odd, name"', '"123"', 'maker', 'keeper LOGIN');
$source->query(join '', map { "CREATE ROLE $_;" } @roles, 'leaver');
$target->query(join '', map { "CREATE ROLE $_;" } 'leaver', reverse @roles);

$source->query(<<'SQL');
ALTER DATABASE postgres OWNER TO keeper;
SELECT sb.create_queue('q'), sb.create_queue('open'), sb.create_topic('t'), sb.create_subscription('t', 's');
SELECT sb.grant('send', 'sender', 'q'), sb.grant('listen', 'Odd, name', 't/subscriptions/s'),
       sb.grant('manage', '123', 't'), sb.grant('create', 'maker'), sb.grant('send', 'public', 'open');
SET ROLE maker;
SELECT sb.create_queue('made');
SQL
my $expected = <<'ROWS' =~ s/\n\z//r;
made|maker|manage
open|public|send
q|sender|send
t|123|manage
t/subscriptions/s|Odd, name|listen
|maker|create
ROWS
is($source->query($grants), $expected, 'the view lists the grants');

# A receiver that is asleep when it loses the right gets nothing more.
$source->query(q{SELECT sb.grant('listen', 'leaver', 'q')});
my $receiver = $source->session;
$receiver->query('SET ROLE leaver');
$receiver->begin_waiting(q{SELECT body FROM sb.receive('q', wait => '3 min')});
$source->query(q{SELECT sb.revoke('listen', 'leaver', 'q'); SELECT sb.send('q', 'secret')});
like($receiver->error, $denied, 'a revoke reaches a waiting receiver');
$receiver->quit;
is($source->take_all('q'), 'secret', 'and the message stays for others');

# The lock keeps the worker from clearing the dropped role's rows away.
$source->query(q{SELECT sb.grant('manage', 'leaver'), sb.grant('send', 'leaver', 'q')});
my $holder = $source->session;
$holder->query('BEGIN; SELECT FROM sb.stored_grant FOR SHARE');
my $lingerer = $source->session;
$lingerer->query(q{SET ROLE leaver; SELECT sb.send('q')});
$source->query('DROP ROLE leaver; CREATE ROLE leaver');
like($lingerer->error_of(q{SELECT sb.send('q')}), $denied, "a dropped role's open connection loses its rights");
$lingerer->quit;
is($source->query($grants), $expected, "a dropped role's grants are not shown");
like($source->error_of(q{SET ROLE leaver; SELECT sb.send('q')}), $denied, 'a new role of that name has none of them');

for my $user ('keeper', $source->query('SELECT current_user'))
{
	my $copy = $user eq 'keeper' ? 'by_owner' : 'by_superuser';

	$target->query("CREATE DATABASE $copy");
	$source->command_ok([ 'pg_dump', '--format=custom', "--username=$user", "--file=$dump", 'postgres' ], "$copy: dump");
	$target->command_ok([ 'pg_restore', '--exit-on-error', "--dbname=$copy", $dump ], "$copy: restore");
	is($target->query($grants, $copy), $expected, "$copy: the same roles have the same grants");
	is($target->query('SELECT count(*) FROM sb.stored_grant', $copy), 6, "$copy: the dropped role's are left out");
	is($target->query(q{SET ROLE sender; SELECT sb.send('q') > 0, sb.send('open') > 0}, $copy), 't|t', "$copy: they allow");
	like($target->error_of(qq{SET ROLE $_; SELECT sb.peek('q')}, $copy), $denied, "$copy: and $_ has no more")
	  for qw(sender leaver);
}

is($source->query('SELECT count(*) FROM sb.stored_grant'), 8, "the dropped role's rows were there all along");
$holder->quit;
$source->restart;
is($source->query($grants), $expected, 'grants survive a restart');
$source->query(q{SELECT sb.send('open')});
ok($source->eventually('count(*) = 6 FROM sb.stored_grant'), "the worker clears the dropped role's rows away");

done_testing();
