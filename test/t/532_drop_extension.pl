# DROP EXTENSION under traffic, rolled back and committed.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'deadlock_timeout = 50ms', 'client_min_messages = warning');
my $traffic = Sbmsg::Traffic->new($node)->start;
my ($dba, $waiter, $veteran) = map { $node->session } 1 .. 3;

# The drop locks the tables one by one, as for any extension, so it can deadlock.
sub begin_drop
{
	for (1 .. 100)
	{
		my $error = $dba->error_of('BEGIN; DROP EXTENSION sbmsg CASCADE');

		return if $error eq '';
		die $error if $error !~ /ERROR:  40P01/;
		$dba->query('ROLLBACK');
	}
	die 'DROP EXTENSION always lost its deadlock';
}

create_states($node, 'postgres');
$node->query(q{SELECT sb.create_queue('q'), sb.create_queue('old'), sb.send('old', 'old')});
$waiter->begin_waiting(q{SELECT body FROM sb.receive('q', wait => '1 h', mode => 'receive_and_delete')});
for my $round (1 .. short_or_long(2, 20))
{
	$traffic->advance;
	begin_drop();
	$dba->query(q{CREATE EXTENSION sbmsg; SELECT sb.create_queue('q'), sb.send('q', 'undone')}) if $round % 2 == 0;
	$veteran->begin_blocked(q{SELECT sb.send('old', 'blocked') > 0});
	$dba->query('ROLLBACK');
	is($veteran->result, 't', 'a send waits for a drop that rolls back');
}
$node->query(q{SELECT sb.send('q', 'm')});
is($waiter->result, 'm', 'a waiter sleeps through it');
$traffic->advance->stop;
check_states($node, 'postgres', 'every state survives');
$traffic->check('and so does the traffic', errors => qr/^40P01/);

my $old_token = $veteran->query(q{SELECT lock_token FROM sb.receive('old')});
$waiter->begin_waiting(q{CALL sb.wait('{q}', '1 h')});
$traffic->start->advance;
begin_drop();
$veteran->begin_blocked(q{SELECT sb.send('old', 'blocked')});
$dba->query('COMMIT');
like($veteran->error, qr/ERROR:  55000: could not find the tables/, 'a send that waited for a drop is told why it fails');
ok($node->eventually('count(*) = 0 FROM pg_stat_activity WHERE pid = ' . $waiter->pid . q{ AND state = 'active'}),
	'a waiter does not sleep on');
$waiter->cancel;
like($waiter->error, qr/ERROR:  55000: could not find the tables/, 'and is told too');
$traffic->stop;
ok($node->eventually(q{count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'sbmsg worker'}), 'the worker leaves');
is($node->query(q{SELECT count(*) FROM pg_depend WHERE refobjid = to_regnamespace('sb')}), 0, 'nothing is left in the schema');

# The new installation uses the old one's entity ids and sequence numbers again.
$node->query('DROP SCHEMA traffic CASCADE; CREATE EXTENSION sbmsg');
$traffic = Sbmsg::Traffic->new($node)->start->advance;
create_states($node, 'postgres');
like($veteran->error_of(q{SELECT sb.peek('old')}), qr/ERROR:  SB001/, 'a new installation has none of the old entities');
like($node->error_of("SELECT sb.complete('$old_token')"), qr/ERROR:  SB004/, 'nor its locks');
$traffic->stop;
check_states($node, 'postgres', 'it keeps every state');
$traffic->check('and carries traffic');

$_->quit for $dba, $waiter, $veteran;
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
