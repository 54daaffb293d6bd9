# Rows that arrive behind the library's back are found again.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'sbmsg.audit_interval = 0', 'sbmsg.worker_idle_timeout = 1h');

# Leaves a copy of three messages in "saved", and the queue's cursor past them.
$node->query(
	q{SELECT sb.create_queue('q');
	  SELECT sb.send_batch('q', '{a,b,c}'::text[]);
	  CREATE TABLE saved AS TABLE sb.stored_message;
	  SELECT sb.send('q', 'last')});

sub empty_queue
{
	$node->take_all('q');
	$node->query(q{SELECT sb.send('q', 'last')});
	$node->take_all('q') for 1 .. 2;
	return;
}

sub insert_unnoticed
{
	empty_queue();
	$node->query(
		q{ALTER TABLE sb.stored_message DISABLE TRIGGER ALL;
		  INSERT INTO sb.stored_message TABLE saved});
	return;
}

empty_queue();
$node->query('INSERT INTO sb.stored_message TABLE saved');
is($node->query('SELECT sb.audit()'), 0, 'with the triggers on, a plain insert needs no repair');
is($node->take_all('q'), 'a,b,c', 'and its rows are received');

insert_unnoticed();
is($node->take_all('q'), '', 'with the triggers off, rows below the cursor are missed');
$node->query('SELECT sb.reset_hints()');
is($node->take_all('q'), 'a,b,c', 'sb.reset_hints() finds them');
is($node->query('SELECT sb.audit()'), 0, 'which is not counted as a repair');

insert_unnoticed();
my $waiter = $node->session;
$waiter->begin_waiting(q{CALL sb.wait('{q}', '30 s')});
my (undef, $repairs, $warning) = $node->psql('postgres', 'SELECT sb.audit()');
is($repairs, 3, 'the audit counts the missed rows');
like($warning, qr/lost track of 3 messages in "q"/, 'and warns of them');
is($waiter->result, '{q}', 'a waiter hears of them');
is($node->query('SELECT sb.audit()'), 3, 'a second audit finds no more');
is($node->take_all('q'), 'a,b,c', 'they are received in order');
$waiter->quit;

# The worker audits only when it has other work, which a lapsing lock gives it.
$node->append_conf('postgresql.conf', 'sbmsg.audit_interval = 10ms');
$node->reload;
insert_unnoticed();
$node->query(q{SELECT sb.create_queue('busy', max_delivery_count => 100000), sb.send('busy', 'x')});
ok( $node->eventually(
		q{(SELECT count(*) FROM sb.receive('busy', lock_duration => '10 ms')) >= 0
		  AND (SELECT count(*) FROM sb.receive('q', 10)) = 3}),
	'the worker audits unasked');

done_testing();
