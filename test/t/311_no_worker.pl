# A receive finds its queue's lapsed locks and due messages by itself.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main', 'max_worker_processes = 0');

$node->query(
	q{SELECT sb.create_queue('lapsed'), sb.create_queue('scheduled'), sb.create_queue('delayed'),
	         sb.create_queue('backoff', retry_delay => '10 ms'),
	         sb.create_queue('exhausted', max_delivery_count => 1),
	         sb.create_queue('poison', max_delivery_count => 1),
	         sb.create_queue('expired', dead_letter_on_expiry => true);
	  SELECT sb.send(q, 'm') FROM unnest('{lapsed, delayed, backoff, exhausted, poison}'::text[]) q;
	  SELECT sb.send('scheduled', 'm', delay => '10 ms'), sb.send('expired', 'm', ttl => '10 ms');
	  SELECT sb.receive(q, lock_duration => '10 ms') FROM unnest('{lapsed, backoff, exhausted}'::text[]) q;
	  SELECT sb.abandon(lock_token, delay => '10 ms') FROM sb.receive('delayed');
	  BEGIN;
	  SELECT sb.receive('poison');
	  ROLLBACK});
$node->let_pass('50 ms');

sub receive
{
	my ($entity) = @_;
	return $node->query("SELECT body, delivery_count, dead_letter_reason FROM sb.receive('$entity')");
}

is(receive('lapsed'), 'm|2|', 'a lapsed lock');
is(receive('scheduled'), 'm|1|', 'a scheduled message');
is(receive('delayed'), 'm|2|', 'an abandon with a delay');
is(receive('backoff'), 'm|2|', 'a lapsed lock with a retry delay');
is(receive('exhausted/$deadletterqueue'), 'm|1|MaxDeliveryCountExceeded', 'a last lock that lapsed');
is(receive('poison'), '', 'a last delivery that rolled back is not repeated');
is(receive('poison/$deadletterqueue'), 'm|1|MaxDeliveryCountExceeded', 'but is dead-lettered');
is(receive('expired/$deadletterqueue'), 'm|0|TTLExpiredException', 'an expired message');

ok($node->log_contains(qr/could not start the sbmsg launcher.*\n.*max_worker_processes/),
	'the log names the setting to change');
is($node->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');

done_testing();
