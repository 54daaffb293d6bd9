# Work on express entities skips the WAL flush, and makes nothing else skip it.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Flush qw(start_without_standby commit_waits);
use Test::More;

my ($node, $session) = start_without_standby();
$node->query(<<'SQL');
CREATE TABLE work (n int);
CREATE FUNCTION do_work() RETURNS int LANGUAGE sql AS 'INSERT INTO work VALUES (1) RETURNING n';
SELECT sb.create_queue('fast', express => true), sb.create_queue('safe');
SELECT sb.create_topic('fast_topic', express => true), sb.create_topic('safe_topic');
SELECT sb.create_subscription(topic, name) FROM unnest('{fast_topic, safe_topic}'::text[]) topic, unnest('{a, b}'::text[]) name;
SELECT sb.create_queue(source || '_to_' || destination, express => source = 'fast', forward_to => destination),
       sb.create_queue(source || '_dies_to_' || destination, express => source = 'fast', forward_dead_letters_to => destination)
FROM unnest('{fast, safe}'::text[]) source, unnest('{fast, safe}'::text[]) destination;
SELECT sb.create_topic('fast_mixed', express => true), sb.create_subscription('fast_mixed', 'a', forward_to => 'safe'),
       sb.create_subscription('fast_mixed', 'b');
SELECT sb.create_topic('safe_mixed'), sb.create_subscription('safe_mixed', 'a', forward_to => 'fast');

-- The bodies are large enough for subscriptions to share.
SELECT count(sb.send(entity, repeat('x', 2000))) FROM sb.entities, generate_series(1, 30)
WHERE kind <> 'subscription' AND forward_to IS NULL;
SQL

sub send_to
{
	my ($entity) = @_;
	return "SELECT sb.send('$entity', repeat('x', 2000))";
}

sub settle
{
	my ($how, $entity) = @_;
	return "SELECT sb.$how(lock_token) FROM sb.receive('$entity')";
}

for my $case ([ 'fast', 'no' ], [ 'safe', 'yes' ])
{
	my ($queue, $waits) = @$case;

	for my $entity ($queue, "${queue}_topic")
	{
		is(commit_waits($session, $_), $waits, "$_: $waits")
		  for send_to($entity),
		  "SELECT FROM sb.send_batch('$entity', '{a, b}'::text[])",
		  "SELECT sb.cancel_scheduled('$entity', sb.send('$entity', 'm', delay => '1 h'))";
	}
	for my $entity ($queue, "${queue}_topic/subscriptions/a")
	{
		is(commit_waits($session, $_), $waits, "$_: $waits")
		  for "SELECT FROM sb.receive('$entity', mode => 'receive_and_delete')",
		  map({ settle($_, $entity) } qw(complete abandon release defer dead_letter)),
		  settle('complete', "$entity/\$deadletterqueue");
	}
}

my $express = send_to('fast');
my $write = 'INSERT INTO work VALUES (1)';

for my $case (
	[ 'a write', $write ],
	[ 'a write in a savepoint', "SAVEPOINT s; $write; RELEASE s" ],
	[ 'a regular send', send_to('safe') ],
	[ 'a regular settlement', settle('complete', 'safe') ],
	[ 'a change of settings', q{SELECT sb.alter_entity('fast', metadata => random()::text)} ])
{
	my ($name, $other) = @$case;

	is(commit_waits($session, "$other; $express"), 'yes', "$name before an express send waits");
	is(commit_waits($session, "$express; $other"), 'yes', "$name after an express send waits");
	is(commit_waits($session, "$express; $other; " . settle('complete', 'fast')), 'yes', "$name between express calls waits");
}

for my $case (
	[ 'no', 'an express send with a regular lease', "$express; SELECT FROM sb.receive('safe')" ],
	[ 'yes', 'a write in the next transaction', $write ],
	[ 'yes', 'a write in an argument', q{SELECT sb.send('fast', do_work())} ],
	[ 'yes', 'a write in the same statement', q{INSERT INTO work SELECT sb.send('fast', 'm')} ],
	[ 'yes', 'a write as the commit begins', "$express; DECLARE c CURSOR WITH HOLD FOR SELECT do_work()" ],
	[
		'yes', 'a batch of express and regular settlements',
		q{SELECT sb.complete_batch(array_agg(lock_token)) FROM unnest('{fast, safe, fast}'::text[]) q, sb.receive(q)}
	],
	[ 'no', 'a forward from express to express', send_to('fast_to_fast') ],
	[ 'yes', 'a forward from express to regular', send_to('fast_to_safe') ],
	[ 'yes', 'a forward from regular to express', send_to('safe_to_fast') ],
	[ 'yes', 'an express topic with one regular destination', send_to('fast_mixed') ],
	[ 'yes', 'a regular topic with only an express destination', send_to('safe_mixed') ],
	[ 'no', 'a dead letter from express to express', settle('dead_letter', 'fast_dies_to_fast') ],
	[ 'yes', 'a dead letter from express to regular', settle('dead_letter', 'fast_dies_to_safe') ],
	[ 'yes', 'a dead letter from regular to express', settle('dead_letter', 'safe_dies_to_fast') ])
{
	is(commit_waits($session, $case->[2]), $case->[0], "$case->[1]: $case->[0]");
}

$node->query(q{SELECT sb.alter_entity('fast', express => false), sb.alter_entity('fast_topic', express => false)});
is(commit_waits($session, $_), 'yes', "no longer express, $_ waits") for $express, settle('complete', 'fast_topic/subscriptions/a');

$session->quit;
done_testing();
