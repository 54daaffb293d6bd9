# A call that is cancelled half-way leaves all or nothing, and harms no later one.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::Traffic;
use Test::More;

my $node = Sbmsg::Node->start_new('main');

# The index stops a writer at its 50th row, for as long as the lock is held.
$node->query(<<'SQL');
SELECT sb.create_topic('t', duplicate_window => '1 h', max_size_bytes => 100000);
SELECT count(sb.create_subscription('t', 's' || n)) FROM generate_series(1, 100) n;
CREATE SEQUENCE rows_written;
CREATE FUNCTION stall(mailbox bigint) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1) WHERE nextval('public.rows_written') = 50;
    RETURN true;
END $$;
CREATE INDEX stall ON sb.stored_message (stall(mailbox));
SQL

my ($holder, $sender, $waiter) = map { $node->session } 1 .. 3;
my $stored = q{SELECT count(*), (SELECT count(*) FROM sb.shared_body) FROM sb.messages};

# Half such a fan-out would fill the quota, and its id would make a second a duplicate.
my $send = q{SELECT copies FROM sb.send_batch('t', ARRAY[repeat('x', 9000)], message_ids => '{id}')};

sub stall_send
{
	my ($session) = @_;

	$node->query(q{SELECT setval('rows_written', 1, false)});
	$session->begin_blocked($send);
	return;
}

$holder->query('SELECT pg_advisory_lock(1)');
$waiter->begin_waiting(q{SELECT length(body) FROM sb.receive('t/subscriptions/s1', 10, wait => '1 h')});

stall_send($sender);
is($node->take_all('t/subscriptions/s2'), '', 'a receiver passes over half a fan-out');
$sender->cancel;
like($sender->error, qr/ERROR:  57014: canceling statement/, 'a cancel ends it');
is($node->query($stored), '0|0', 'and leaves no copy and no body');

my $victim = $node->session;
stall_send($victim);
$node->query('SELECT pg_terminate_backend(' . $victim->pid . ', 60000)');
is($node->query($stored), '0|0', 'nor does a terminated connection');

$sender->query(q{BEGIN; SELECT sb.send('t', 'kept'); SAVEPOINT s});
stall_send($sender);
$sender->cancel;
like($sender->error, qr/ERROR:  57014/, 'a fan-out is cancelled in a savepoint');
is($sender->query("ROLLBACK TO s; $send; COMMIT"), 100, 'and takes no quota, and no id, from the next try');
is($waiter->result, "4\n9000", 'a waiter gets only what was committed');
is($node->query($stored), '200|1', 'as does every subscription');
$node->query('DROP INDEX sb.stall');

# Storing these would take many minutes, so the cancel must be heeded inside the call.
$node->query(q{SELECT sb.alter_entity('t', reset => '{max_size_bytes, duplicate_window}')});
my $size = $node->query(q{SELECT pg_relation_size('sb.stored_message')});
$sender->begin_query(q{SELECT count(*) FROM sb.send_batch('t', array_fill('m'::text, '{1000000}'))});
$node->wait_until("pg_relation_size('sb.stored_message') > $size + 1000000");
$sender->cancel;
like($sender->error, qr/ERROR:  57014/, 'a huge batch can be cancelled');
is($node->query($stored), '200|1', 'and leaves nothing');
$node->query(q{SELECT sb.drop_entity('t')});
$_->quit for $holder, $sender, $waiter;

# Only clients that are at work are cancelled, not those that pause between steps.
my $traffic = Sbmsg::Traffic->new($node)->start->advance;
my $cancels = short_or_long(300, 20000);
$node->query(
	qq{DO \$\$ BEGIN
	     FOR i IN 1 .. $cancels LOOP
	       PERFORM pg_stat_clear_snapshot(), pg_sleep(0.001);
	       PERFORM pg_cancel_backend(pid) FROM pg_stat_activity
	       WHERE application_name = 'traffic' AND query LIKE 'CALL%' AND wait_event IS NULL;
	     END LOOP;
	   END \$\$});
$traffic->advance->stop;
ok(scalar(grep { /^57014/ } $traffic->errors), 'clients are cancelled at random');
$traffic->check('and their traffic is whole', errors => qr/^57014/);
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
