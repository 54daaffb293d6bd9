# However much is due in one entity, the worker serves the others and steps aside.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('main');

# Five million copies fall due at once.
$node->create_database('shop');
$node->query(
	q{SELECT sb.create_topic('wide'), sb.create_topic('narrow'), sb.create_subscription('narrow', 's');
	  SELECT count(sb.create_subscription('wide', 's' || n)) FROM generate_series(1, 5000) n;
	  SELECT count(sb.send('wide', n, delay => '1 ms')) FROM generate_series(1, 1000) n;
	  SELECT sb.send('narrow', 'm', delay => '100 ms')}, 'shop');

is($node->query(q{SELECT body FROM sb.receive('narrow/subscriptions/s', wait => '2 min')}, 'shop'),
	'm', 'another entity is served');
cmp_ok($node->query('SELECT count(*) FROM sb.stored_message WHERE timer_at IS NOT NULL', 'shop'), '>', 500, 'long before the wide one is done');
is($node->error_of('DROP DATABASE shop'), '', 'and the database can be dropped');
is($node->background_trouble, '', 'the server logged no trouble');

done_testing();
