# What streams cost does not grow, and what the worker trims when.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Clock;
use Sbmsg::Cost qw(start_for_counting buffers stays_flat);
use Test::More;

my $node = start_for_counting(q{sbmsg.audit_interval = '20 d'});
my $clock = Sbmsg::Clock->new($node, 'postgres');
my ($app, $worker, $other) = map { $clock->session } 1 .. 3;

sub take { return "SELECT count(*) FROM sb.receive('$_[0]/subscriptions/s', $_[1], mode => 'receive_and_delete')" }
sub send_many { return "SELECT count(*) FROM sb.send_batch('$_[0]', array_fill('m'::text, '{$_[1]}'))" }

sub create
{
	my ($topic, @settings) = @_;

	$app->query('SELECT sb.create_topic(' . join(', ', "'$topic'", @settings) . ");
		SELECT sb.create_subscription('$topic', 's', stream => true)");
	return $topic;
}

sub logged
{
	my ($topic) = @_;
	return $app->query("SELECT string_agg(p.body, ',' ORDER BY p.sequence_number)
		FROM sb.published_message p JOIN sb.stored_entity e ON e.id = p.mailbox / 8 WHERE e.path = '$topic'");
}

create('expiring', 'max_size_bytes => 250');
$app->query(q{SELECT sb.send('expiring', 'lasting'), sb.send('expiring', repeat('x', 150), ttl => '5 min')});
like($app->error_of(q{SELECT sb.send('expiring', repeat('y', 150))}), qr/SB009/, 'a stream that nobody reads fills its topic');
$clock->advance($_) for 1, 5;
is(logged('expiring'), 'lasting', 'a message that expires is deleted, even behind one that does not');
is($app->query(q{SELECT expired_total FROM sb.stats WHERE entity = 'expiring'}), 1, 'it is counted');
is($app->error_of(q{SELECT sb.send('expiring', repeat('y', 150))}), '', 'and leaves room');

create('retaining', q{retain => '10 min'});
$app->query(q{SELECT sb.send('retaining', 'read'), sb.send('retaining', 'unread');} . take('retaining', 1));
$clock->advance(1);
is(logged('retaining'), 'read,unread', 'a message that is retained outlasts its reading');
$clock->advance(10);
is(logged('retaining'), 'unread', 'and one that is unread its retention');
$app->query(q{SELECT sb.send('retaining', 'again');} . take('retaining', 2));
$clock->advance(1);
$app->query(q{SELECT sb.seek('retaining/subscriptions/s', '-infinity')});
$clock->advance(20);
is(logged('retaining'), 'again', 'also if a seek has made it unread');
$app->query(q{SELECT sb.drop_entity('retaining/subscriptions/s'), sb.send('retaining', 'history')});
$clock->advance(1);
is(logged('retaining'), 'history', 'without streams only history is kept');
$app->query(q{SELECT sb.alter_entity('retaining', retain => '1 s')});
$clock->advance(1);
is(logged('retaining'), '', 'for as long as the topic now says');

for my $use ([ 'send', q{SELECT sb.send('idle', 'm')} ], [ 'read', take('idle', 1) ])
{
	my $exists = q{SELECT count(*) FROM sb.entities WHERE entity = 'idle'};

	create('idle', q{auto_delete_on_idle => '5 min'});
	$app->query(q{SELECT sb.send('idle', 'm')});
	$other->query("BEGIN; $use->[1]");
	$clock->advance(6) for 1 .. 2;
	is($app->query($exists), 1, "an open $use->[0] keeps a topic from being idle");
	$other->query('COMMIT');
	$clock->advance(6) for 1 .. 2;
	is($app->query($exists), 0, 'until it has ended');
}

create('long', 'max_size_bytes => 100000000');
$app->query(send_many('long', 30000));
my ($active, $is_exact) = split /\|/, $app->query(q{SELECT active, is_exact FROM sb.stats WHERE entity LIKE 'long/%'});
ok($is_exact eq 'f' && abs($active - 30000) < 1500, "a long backlog is estimated: $active");
$app->query(q{SELECT sb.alter_entity('long', max_size_bytes => 30000 * 33 + 40), sb.reset_hints()});
$clock->advance(1) for 1 .. 15;
is($app->error_of(send_many('long', 1)), '', 'but the quota is counted in slices');
like($app->error_of(send_many('long', 1)), qr/SB009/, 'to the byte');
$app->query(q{SELECT sb.drop_entity('long')});
$clock->advance(1) until $app->query('SELECT count(*) FROM sb.dropped_entity') == 0;

my %sending;
for my $streams (1, 1000)
{
	my $topic = create("wide$streams");

	$app->query("SELECT count(sb.create_subscription('$topic', n::text, stream => true, filter => 'n = ' || n))
		FROM generate_series(2, $streams) n; " . send_many($topic, 1));
	$sending{$streams} = buffers($app, "SELECT sb.send('$topic', 'm');" x 20);
}
cmp_ok($sending{1000}, '<=', 1.2 * $sending{1}, "sends to 1 and 1000 streams use $sending{1} and $sending{1000} buffers");
$clock->advance(1) for 1 .. 3;

my $holder = $clock->leave_behind($clock->session);
$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

my %next_trim;
stays_flat('a read after so many behind a held snapshot', 400, sub {
	my ($size) = @_;
	my $topic = create("held$size");

	$app->query(send_many($topic, $size + 16));
	$app->query("DO \$\$ BEGIN FOR i IN 1..$size LOOP
		PERFORM sb.receive('$topic/subscriptions/s', mode => 'receive_and_delete'); COMMIT; END LOOP; END \$\$");
	$clock->advance(1) for 1 .. 3;
	my $reading = buffers($app, join ';', (take($topic, 1)) x 16);
	$clock->set_forward(1);
	$next_trim{$size} = buffers($worker, 'CALL worker_round()');
	is(logged($topic), '', "all $size are trimmed");
	return $reading;
});
stays_flat('and the next trim', 400, sub { $next_trim{ $_[0] } });

stays_flat('a read behind an open send of so many', 1000, sub {
	my ($size) = @_;
	my $topic = create("open$size");

	$other->query('BEGIN; ' . send_many($topic, $size));
	$app->query(take($topic, 1) . '; ' . send_many($topic, 1));
	my $reading = buffers($app, take($topic, 1));
	$other->query('COMMIT');
	is($app->query(take($topic, 10000)), $size, "all $size arrive afterwards");
	return $reading;
});

stays_flat('a read under a snapshot that is older than so many sends', 200, sub {
	my ($size) = @_;
	my $topic = create("old$size");

	$other->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$app->query("DO \$\$ BEGIN FOR i IN 1..$size LOOP PERFORM sb.send('$topic', 'm'); COMMIT; END LOOP; END \$\$");
	my $reading = buffers($other, take($topic, 1));
	$other->query('COMMIT');
	is($app->query(take($topic, 10000)), $size, "all $size arrive afterwards");
	return $reading;
});

$clock->quit;
$holder->quit;
done_testing();
