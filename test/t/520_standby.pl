# A streaming standby serves peeks and the views, and refuses all else clearly.

use strict;
use warnings FATAL => 'all';

use Sbmsg::Node;
use Sbmsg::States qw(create_states check_states);
use Sbmsg::Traffic;
use Test::More;

my $primary = Sbmsg::Node->start_new('primary');
my $standby = $primary->start_standby('standby', 'shared_preload_libraries = sbmsg', 'hot_standby_feedback = on');

$primary->query(q{CREATE ROLE reader; SELECT sb.create_queue('q'); SELECT sb.grant('listen', 'reader', 'q')});
create_states($primary, 'postgres');
$primary->wait_for_catchup($standby);

my $reader = $standby->session;
is($reader->query(q{SELECT string_agg(DISTINCT state, ',') FROM sb.peek('states', 100)}),
	'active,deferred,locked,scheduled', 'peek shows every state');

for my $query (
	q{SELECT m FROM sb.peek('states', 100) m},
	q{SELECT m FROM sb.peek('states/$deadletterqueue') m},
	q{SELECT md5(m::text) FROM sb.peek('states.topic/subscriptions/red') m},
	q{SELECT m FROM sb.peek('states.sessions', session_id => 'held') m},
	q{SELECT r FROM sb.explain_route('states.topic', 'm', subject => 'urgent') r},
	q{SELECT r FROM sb.explain_route('states.relay', 'm', message_id => 'known') r},
	q{SELECT r FROM sb.explain_route('states', 'm') r},
	q{SELECT entity, active, locked, scheduled, deferred, dead_lettered, size_bytes FROM sb.stats ORDER BY 1},
	q{SELECT sb.export_topology()},
	q{SELECT sb.topology_diagram()},
	q{SELECT sb.has_right('listen', 'q', 'reader')},
	q{SELECT states.contents() ORDER BY 1})
{
	is($reader->query($query), $primary->query($query), "the same as on the primary: $query");
}

is($reader->query('SELECT count(*) > 0 AND bool_and(ok) FROM sb.health()'), 't', 'a standby is healthy without a worker');

my $token = $primary->query(q{SELECT lock_token FROM states.remembered WHERE body = 'locked'});
my %refused = (
	(map { $_ => "('$token')" } qw(complete abandon release defer dead_letter renew_lock renew_session close_session)),
	(map { $_ => q{('states')} } qw(send receive listen unlisten alter_entity drop_entity accept_session purge)),
	(map { $_ => q{('new')} } qw(create_queue create_topic)),
	(map { $_ => q{('send', 'reader')} } qw(grant revoke)),
	(map { $_ => q{('states.topic/subscriptions/red', 'urgent')} } qw(create_rule drop_rule)),
	(map { $_ => '()' } qw(audit reset_hints)),
	send_batch => q{('states', '{m}'::text[])},
	cancel_scheduled => q{('states', states.number('scheduled'))},
	receive_deferred => q{('states', ARRAY[states.number('deferred')])},
	set_session_state => "('$token', '')",
	redrive => q{('states/$deadletterqueue')},
	replay => q{('states.history', now())},
	detach => q{('states.topic/subscriptions/red')},
	complete_batch => "('{$token}')",
	create_subscription => q{('states.topic', 'new')},
	wait => q{('{q}', '1 s')});

for my $name (sort keys %refused)
{
	$reader->begin_query(($name eq 'wait' ? 'CALL' : 'SELECT') . " sb.$name$refused{$name}");
	like(
		$reader->error,
		qr/ERROR:  25006: cannot execute sb\.$name\(\) (?:in a read-only transaction|during recovery)/,
		"sb.$name is refused");
}

# The reader has cached what each of these changes.
my $route = q{SELECT string_agg(destination, ',') FROM sb.explain_route('states.topic', 'm', subject => 'late')};
$reader->query(qq{$route; SET ROLE reader; SELECT sb.peek('q'); RESET ROLE});
$primary->query(
	q{SELECT sb.drop_entity('q'); SELECT sb.create_queue('q'); SELECT sb.send('q', 'replaced');
	  SELECT sb.create_rule('states.topic/subscriptions/red', 'late', filter => $$sys.Label = 'late'$$)});
$primary->wait_for_catchup($standby);
is($reader->query(q{SELECT body FROM sb.peek('q')}), 'replaced', 'a standby notices that a queue was replaced');
is($reader->query($route), 'states.topic/subscriptions/all,states.topic/subscriptions/red', 'that a rule was added');
like($reader->error_of(q{SET ROLE reader; SELECT sb.peek('q'); RESET ROLE}), qr/ERROR:  42501/, 'and that a right is gone');
$primary->query(q{SELECT sb.drop_rule('states.topic/subscriptions/red', 'late')});

# Bodies are being freed, and their rows vacuumed, while the standby reads them.
my $traffic = Sbmsg::Traffic->new($primary)->start;
my ($seen, $damaged) = (0, 0);
for (1 .. 3)
{
	$traffic->advance;
	$primary->query('VACUUM sb.stored_message, sb.shared_body');
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	my @intact = split /\n/, $reader->query(
		q{SELECT md5(body) = subject FROM traffic.route, sb.peek(destination, 1000)
		  UNION ALL SELECT md5(body) = subject FROM sb.messages WHERE entity LIKE 'traffic.%'});
	$seen += @intact;
	$damaged += grep { $_ ne 't' } @intact;
}
ok($seen > 0 && $damaged == 0, "under traffic, the standby shows whole messages: $seen with $damaged damaged");
is($standby->query(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'sbmsg%'}),
	0, 'no launcher or worker runs there');

# A clean shutdown sends all of the WAL, so a switchover needs no synchronous standby.
$primary->stop;
$traffic->stop;
$standby->promote;
ok($standby->eventually(q{count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'sbmsg worker'}),
	'after a switchover, a preloaded worker starts without a call');
is( $reader->query(
		q{SELECT FROM sb.send('q', 'new'); SELECT string_agg(body, ',') FROM sb.receive('q', 10)}),
	'replaced,new',
	'a connection goes on through the promotion');
$reader->quit;
check_states($standby, 'postgres', 'every state survives');
$traffic->check('and so does the traffic', node => $standby);
is($_->background_trouble, '', 'the ' . $_->name . ' logged no trouble') for $primary, $standby;

done_testing();
