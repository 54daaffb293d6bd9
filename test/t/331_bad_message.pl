# A message that the worker cannot move holds up no other entity, and is not lost.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Traffic;
use Test::More;

my $node = Sbmsg::Node->start_new('main');

# Each kind of task gets a bad entity between two good ones.  While "damage" has a
# row, the index fails when the worker, which has no application name, writes a bad message.
$node->query(<<'SQL');
CREATE TABLE damage ();
CREATE FUNCTION refuse(body text) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF body LIKE '%.bad' AND current_setting('application_name') = '' AND EXISTS (SELECT FROM public.damage) THEN
        RAISE 'cannot store "%"', body;
    END IF;
    RETURN true;
END $$;
CREATE INDEX ON sb.stored_message (refuse(body));
INSERT INTO damage DEFAULT VALUES;

SELECT sb.create_queue('done'), sb.create_queue('noise', max_delivery_count => 1);
CREATE VIEW fates AS SELECT unnest('{first, bad, last}'::text[]) AS fate;
SELECT sb.create_topic('activate.' || fate), sb.create_subscription('activate.' || fate, 's', forward_to => 'done'),
       sb.create_queue('expire.' || fate, dead_letter_on_expiry => true, forward_dead_letters_to => 'done'),
       sb.create_queue('drain.' || fate),
       sb.create_queue('lapse.' || fate, max_delivery_count => 1, forward_dead_letters_to => 'done'),
       sb.create_queue('poison.' || fate, max_delivery_count => 1, forward_dead_letters_to => 'done')
FROM fates;
SQL
my @tasks = qw(activate drain expire lapse poison);
my $traffic = Sbmsg::Traffic->new($node)->start->advance;
my $worker = $node->worker_pid('postgres');

$node->query(<<'SQL');
SELECT sb.send('activate.' || fate, 'activate.' || fate, delay => '10 ms'),
       sb.send('expire.' || fate, 'expire.' || fate, ttl => '10 ms')
FROM fates;
SELECT sb.send(task || fate, task || fate) FROM fates, unnest('{drain., lapse., poison.}'::text[]) task;
SELECT sb.alter_entity('drain.' || fate, forward_to => 'done'), sb.receive('lapse.' || fate, lock_duration => '10 ms')
FROM fates;
BEGIN;
SELECT sb.receive('poison.' || fate) FROM fates;
ROLLBACK;
SQL

sub arrives
{
	my ($body) = @_;
	return $node->eventually("count(*) = 1 FROM sb.messages WHERE entity = 'done' AND body = '$body'");
}

for my $task (@tasks)
{
	ok(arrives("$task.first") && arrives("$task.last"), "$task: the other entities are served");
	$node->wait_for_log(qr/\] ERROR:  cannot store "$task\.bad"/);
	ok($node->log_contains(qr/ERROR:  cannot store "$task\.bad"\n(?:.*\n){1,2}?.*sbmsg.*"$task\.bad"/),
		"$task: the log names the entity");
}

# Each commit calls for a visit to a bad entity, and each rollback for the chore that retires poison.
my ($offset, $started) = (-s $node->logfile, time);
$node->query(<<'SQL');
DO $$ BEGIN
    FOR n IN 1 .. 50 LOOP
        PERFORM sb.send('expire.bad', 'm', ttl => '1 ms'), sb.send('noise', 'm'); COMMIT;
        PERFORM sb.receive('noise'); ROLLBACK;
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
SQL
my $log = slurp_file($node->logfile, $offset);
my $pauses = int((time - $started + 1) / 5);
cmp_ok(scalar(() = $log =~ /ERROR:  cannot store "$_\.bad"/g), '<=', 2 * ($pauses + 1), "$_: traffic does not cut the pause short")
  for qw(expire poison);

$traffic->advance->stop;
$traffic->check('traffic that needs the worker goes on');
is($node->query(q{SELECT string_agg(entity, ' ' ORDER BY entity) FROM sb.messages WHERE body LIKE '%.bad'}),
	join(' ', map { "$_.bad" } @tasks), 'the bad messages stay where they were');
is($node->worker_pid('postgres'), $worker, 'the worker has not exited');

$node->query('DELETE FROM damage');
ok(arrives("$_.bad"), "$_: the message moves on once it can") for @tasks;
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
is($node->background_trouble =~ s/.*cannot store.*\n//gr, '', 'the server logged no other trouble');

done_testing();
