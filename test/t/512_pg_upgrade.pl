# pg_upgrade, and a dump into a newer server, keep every message.
#
# SBMSG_TEST_NEWER_BINDIR names the programs of a newer server that has sbmsg
# installed.  Without it, the upgrade is to the same version.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

# Preloading lets a worker start, if it would, in the servers that pg_upgrade runs.
my $preload = 'shared_preload_libraries = sbmsg';
my $old = Sbmsg::Node->start_new('old', $preload);
my $new_bindir = $ENV{SBMSG_TEST_NEWER_BINDIR};
my $new = Sbmsg::Node->new('new', install_path => $new_bindir && dirname($new_bindir));
my $upgrade = sprintf 'from %s to %s', map { $_->pg_version->major } $old, $new;
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

$new->init_for_upgrade_from($old);
$new->append_conf('postgresql.conf', $preload);

create_states($old, 'postgres');
$old->query(
	q{CREATE ROLE sender;
	  SELECT sb.create_topic('t'), sb.create_subscription('t', 's'), sb.grant('send', 'sender', 't')});
my $traffic = Sbmsg::Traffic->new($old)->add_handler;

# Recent minor releases give every column of every table this option, which a
# newer major version refuses if its own minor release came out before them.
$old->query(
	q{UPDATE pg_attribute SET attoptions = (SELECT array_agg(option) FROM unnest(attoptions) option WHERE option !~ '^pg_attver=')
	  WHERE attoptions::text ~ 'pg_attver='}) if $new_bindir;

my $before_dump = $traffic->start->advance->history;
$old->command_ok([ $new->installed_command('pg_dump'), '--format=custom', "--file=$dump", 'postgres' ], 'dump');

# The server stops under traffic, so timers run out during the upgrade.
$traffic->advance;
$old->query(q{SELECT count(sb.send('t', 'due', delay => n * interval '10 ms')) FROM generate_series(1, 100) n});
$old->stop;
$traffic->stop;

my $checkpoint = sub { (run_command([ 'pg_controldata', $old->data_dir ]))[0] =~ /NextXID: +(\S+)/ and $1 };
my $next_xid = $checkpoint->();

ok($new->upgrade_from($old), "pg_upgrade $upgrade")
  or die map { slurp_file($_) =~ /^pg_restore: error:(?s:.*)/mgi } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*.log';
is($checkpoint->(), $next_xid, 'no worker wrote to the old cluster meanwhile');

$new->start;
ok($new->eventually(q{count(*) = 100 FROM sb.stored_message WHERE body = 'due' AND available_at IS NULL}),
	'the new worker activates what fell due, without a call');
is($new->error_of(q{SET ROLE sender; SELECT sb.send('t', 'm')}), '', 'a grant still allows');
like($new->error_of(q{SET ROLE sender; SELECT sb.peek('t/subscriptions/s')}), qr/ERROR:  42501/, 'and no more than it did');
check_states($new, 'postgres', "every state survives $upgrade");
$traffic->start(node => $new)->advance->stop;
$traffic->check('the traffic goes on where it stopped');

# pg_upgrade has to carry over which tables a dump includes, and the triggers.
my $marks = q{SELECT config::regclass, condition FROM pg_extension, unnest(extconfig, extcondition) u (config, condition)
	ORDER BY config::regclass::text;
	SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger ORDER BY 1, 2};
$new->create_database('fresh');
is($new->query($marks), $new->query($marks, 'fresh'), 'later dumps will be whole');

$new->query('CREATE DATABASE restored');
$new->command_ok([ 'pg_restore', '--dbname=restored', $dump ], "restore $upgrade");
check_states($new, 'restored', 'every state is restored');
$traffic->check('and so is the traffic', database => 'restored', history => $before_dump);
is($new->background_trouble, '', 'the server logged no trouble');

done_testing();
