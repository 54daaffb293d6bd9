# A full tablespace gives a clear error and loses nothing, and work resumes by
# itself when there is room again.
#
# The test runs itself again in a mount namespace of its own, with a small tmpfs
# for the tablespace.  That needs Linux, but no privileges.

use strict;
use warnings FATAL => 'all';

# Ahead of the modules that take over the output.
BEGIN
{
	require File::Temp;

	my $in_namespace = 'unshare --map-root-user --mount';
	my $mount = 'mount -t tmpfs -o size=64m,mode=700 tmpfs "$SBMSG_SMALL_DISK"';

	if (!defined $ENV{SBMSG_SMALL_DISK})
	{
		local $ENV{SBMSG_SMALL_DISK} = my $directory = File::Temp->newdir;
		my $group = $( + 0;

		if (my $problem = qx{exec 2>&1; $in_namespace $mount || echo failed})
		{
			die "could not mount a tmpfs: $problem" if $ENV{CI};
			print '1..0 # SKIP could not mount a tmpfs: ', $problem =~ tr/\n/ /r, "\n";
			exit;
		}

		# The server refuses to run as root, so a second namespace gives us our own id back.
		my $status = system "$in_namespace sh -c '$mount && exec \"\$@\"' sh "
		  . "unshare --map-user=$> --map-group=$group $^X " . join(' ', map { "-I\Q$_\E" } @INC) . " \Q$0\E";
		exit($status != 0);
	}
}

use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Sbmsg::Scale qw(short_or_long);
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $disk = $ENV{SBMSG_SMALL_DISK};
my $disk_full = qr/53100: could not extend file .* No space left on device/;

sub fill_disk
{
	open my $ballast, '>', "$disk/ballast" or die "could not create the ballast: $!";
	1 while syswrite $ballast, 'x' x 4096;
	$!{ENOSPC} or die "could not fill the disk: $!";
	close $ballast;
	return;
}

sub make_room
{
	unlink "$disk/ballast" or die "could not remove the ballast: $!";
	return;
}

my $node = Sbmsg::Node->start_new('main', 'autovacuum = off');
mkdir "$disk/small";
$node->query(
	qq{CREATE TABLESPACE small LOCATION '$disk/small';
	   SELECT format('ALTER %s %s SET TABLESPACE small', CASE relkind WHEN 'r' THEN 'TABLE' ELSE 'INDEX' END, oid::regclass)
	   FROM pg_class WHERE relnamespace = 'sb'::regnamespace AND relkind IN ('r', 'i') \\gexec});

create_states($node, 'postgres');
$node->query(
	q{CREATE FUNCTION noise(bytes int) RETURNS text
	  RETURN (SELECT string_agg(md5(n::text), '') FROM generate_series(1, bytes / 32) n);
	  SELECT sb.create_topic('t'), sb.create_subscription('t', 'a'), sb.create_subscription('t', 'b');
	  SELECT sb.create_queue('q', max_delivery_count => 2), sb.create_queue('spare');
	  SELECT count(sb.send('q', n)) FROM generate_series(1, 10) n;
	  SELECT sb.send('spare', 'm');
	  SELECT sb.create_queue('held'), sb.send('held', 'm');
	  SELECT sb.create_topic('later', status => 'active'), sb.create_subscription('later', 's');
	  SELECT count(sb.send('later', n, delay => '10 ms')), sb.alter_entity('later', status => 'disabled')
	  FROM generate_series(1, 400) n});
my $token = $node->query(q{SELECT lock_token FROM sb.receive('held', lock_duration => '1 h')});

fill_disk();
like($node->error_of($_->[1]), $disk_full, "$_->[0] fails clearly")
  for [ 'a large send', q{SELECT sb.send('q', noise(100000))} ],
  [ 'a shared body', q{SELECT sb.send('t', noise(100000))} ],
  [ 'a fan-out', q{SELECT sb.send('t', n) FROM generate_series(1, 10000) n} ],
  [ 'making entities', q{SELECT sb.create_queue('q' || n) FROM generate_series(1, 10000) n} ],
  [ 'a settlement that adds data', qq{SELECT sb.abandon('$token', properties => jsonb_build_object('p', noise(30000)))} ];
is($node->query(q{SELECT count(*) FROM sb.messages WHERE entity LIKE 't/%'}), 0, 'no part of a send is stored');
is($node->error_of("SELECT sb.complete('$token')"), '', 'the lock is kept, and completing needs no room');
is($node->take_all('spare'), 'm', 'nor does receive_and_delete');
is($node->query(q{SELECT count(*) FROM sb.peek('q', 100)}), 10, 'nor peeking');

$node->query(q{SELECT sb.alter_entity('later', status => 'active')});
$node->wait_for_log(qr/\] ERROR:  could not extend file/);
make_room();
$node->wait_until(q{count(*) = 400 FROM sb.messages WHERE entity = 'later/subscriptions/s'});
is($node->take_all('later/subscriptions/s'), join(',', 1 .. 400), 'the worker failed too, and catches up in order');
check_states($node, 'postgres', 'every state survives');

# With the pages packed in key order, the first message's page is full, so its lease needs a new one.
# The purge of the entities that were dropped above would make room there.
$node->wait_until('count(*) = 0 FROM sb.dropped_entity');
$node->query(
	q{ALTER TABLE sb.stored_message SET (fillfactor = 100);
	  SELECT sb.create_queue('wide', max_delivery_count => 2);
	  SELECT count(sb.send('wide', n, subject => noise(1000))) FROM generate_series(1, 30) n;
	  CLUSTER sb.stored_message USING stored_message_pkey;
	  ALTER TABLE sb.stored_message SET (fillfactor = 10), SET WITHOUT CLUSTER});
fill_disk();
like($node->error_of(q{SELECT sb.receive('wide')}), $disk_full, "a lease fails clearly, try $_") for 1 .. 2;
is($node->query(q{SELECT delivery_count FROM sb.peek('wide', 1)}), 0, 'which does not count as a delivery');
make_room();
is($node->query(q{SELECT left(body, 1), delivery_count FROM sb.receive('wide')}), '1|1', 'so the message is not dead-lettered');
$node->query('ALTER TABLE sb.stored_message SET (fillfactor = 45)');

my $traffic = Sbmsg::Traffic->new($node)->start;
for (1 .. short_or_long(1, 2))
{
	$traffic->advance;
	fill_disk();
	$node->wait_for_log(qr/traffic ERROR:  could not extend file/, -s $node->logfile) for 1 .. 10;
	make_room();
}
$traffic->advance->stop;
$traffic->check('traffic goes through a full disk', errors => $disk_full);

is($node->background_trouble =~ s/.*could not extend file.*\n//gr, '', 'the server logged no other trouble');
$node->stop;

done_testing();
