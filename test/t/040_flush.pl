# Only a transaction that did nothing but take leases skips the WAL flush.

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Sbmsg::Flush qw(start_without_standby commit_waits);
use Sbmsg::Token qw(use_token);
use Test::More;

my ($node, $session) = start_without_standby();
$node->query(
	q{CREATE TABLE work (n int);
	  CREATE FUNCTION do_work() RETURNS int LANGUAGE sql AS 'INSERT INTO work VALUES (1) RETURNING n';
	  SELECT sb.create_queue('q', lock_duration => '1 h');
	  SELECT count(sb.send('q', n)) FROM generate_series(1, 100) n});

my $lease = q{SELECT FROM sb.receive('q')};
my $write = 'INSERT INTO work VALUES (1)';

is(commit_waits($session, $lease), 'no', 'a lease does not wait');
is(commit_waits($session, "$lease; SELECT FROM sb.peek('q'); $lease"), 'no', 'nor do two, with a read between');

my $use_token = use_token('k', $node->query(q{SELECT sb.create_access_key('k', current_user)}), 'sb://host');
is(commit_waits($session, "$lease; $use_token; $lease; $use_token"), 'no', 'nor do leases under an access token');
is($session->query('SHOW synchronous_commit'), 'on', 'the setting is left as it was');

for my $case (
	[ 'an ordinary write in the next transaction', $write ],
	[ 'a write before a lease', "$write; $lease" ],
	[ 'a write after a lease', "$lease; $write" ],
	[ 'a write between leases', "$lease; $write; $lease" ],
	[ 'a write in a savepoint', "$lease; SAVEPOINT s; $write; RELEASE s" ],
	[ 'a write in the same statement', q{INSERT INTO work SELECT 1 FROM sb.receive('q')} ],
	[ 'a write in an argument', q{SELECT FROM sb.receive('q', do_work())} ],
	[ 'a write as the commit begins', "$lease; DECLARE c CURSOR WITH HOLD FOR SELECT do_work()" ],
	[ 'DDL after a lease', "$lease; CREATE TABLE more ()" ],
	[ 'a send', q{SELECT sb.send('q', 'm')} ],
	[ 'a send before a lease', "SELECT sb.send('q', 'm'); $lease" ],
	[ 'a send after a lease', "$lease; SELECT sb.send('q', 'm')" ],
	[ 'a new queue after a lease', "$lease; SELECT sb.create_queue('r')" ],
	[ 'receive_and_delete', q{SELECT FROM sb.receive('q', mode => 'receive_and_delete')} ])
{
	is(commit_waits($session, $case->[1]), 'yes', "$case->[0] waits");
}

for my $settle (qw(complete abandon release defer dead_letter))
{
	my $token = $node->query(q{SELECT lock_token FROM sb.receive('q')});

	is(commit_waits($session, "SELECT sb.$settle('$token')"), 'yes', "$settle waits");
	is(commit_waits($session, "SELECT sb.$settle(lock_token) FROM sb.receive('q'); $lease"), 'yes', "$settle between leases waits");
}

$node->query(q{SELECT sb.create_queue('sessions', requires_session => true)});
my $durable = 'SET LOCAL sbmsg.durable_leases = on';
is(commit_waits($session, "$durable; $lease"), 'yes', 'with sbmsg.durable_leases, a lease waits');
is(commit_waits($session, "$durable; SELECT FROM sb.accept_session('sessions', 'a')"), 'yes', 'and so does an accept');
$session->quit;

# Callbacks run in the reverse order of loading, so this module's comes after ours.
$session = $node->session;
$session->query(q{SET synchronous_commit = on; SET client_min_messages = error; LOAD '} . abs_path('test/modules/late_writer.so') . q{'});
is(commit_waits($session, $lease), 'no', 'beside another extension, a lease does not wait');
is(commit_waits($session, "$lease; SET LOCAL late_writer.statement = '$write'"), 'yes', 'unless that writes as the commit begins');
$session->quit;
done_testing();
