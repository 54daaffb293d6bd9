# Messages in every state, for tests that must carry them across a restart, a
# restore or the like.  states.sql makes them.

package Sbmsg::States;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(create_states check_states);

# Each is a name, statements that use some messages up, and what they print.
my @trials = (
	[
		'the active ones are received in order, ahead of a new one',
		q{SELECT sb.send('states', 'new') > max(sequence_number) FROM states.remembered;
		  SELECT string_agg(body || delivery_count, ',') FROM states.take('states')},
		"t\nabandoned2,released1,lapsed2,active1,new1"
	],
	[
		'so are the deferred one and the dead letters',
		q{SELECT body FROM sb.receive_deferred('states', ARRAY[states.number('deferred')], 'receive_and_delete');
		  SELECT body, dead_letter_reason FROM states.take('states/$deadletterqueue');
		  SELECT body FROM states.take('states/$transfer/$deadletterqueue')},
		"deferred\ndead|why\nuntransferred"
	],
	[
		'the lock tokens and the scheduled number still work',
		q{SELECT sb.complete_batch(array_agg(lock_token)) FROM states.remembered
		  WHERE body IN ('locked', 'renewed', 'deferred and locked', 'dead and locked');
		  SELECT FROM sb.cancel_scheduled('states', states.number('scheduled'));
		  SELECT body FROM sb.peek('states')},
		"{}\ndelayed"
	],
	[
		'both subscriptions have the shared body',
		q{SELECT body_bytes = states.large_body(), envelope, properties, property_types
		  FROM unnest('{all, red}'::text[]) name, states.take('states.topic/subscriptions/' || name)},
		qq{t|\\x00ff|{"n": 1, "colour": "red"}|{"n": "double"}\n}
		  . q{t|\x00ff|{"n": 1, "seen": true, "colour": "red", "RuleName": "$Default"}|{"n": "double"}}
	],
	[
		'each kind of rule routes',
		q{SELECT FROM sb.send('states.topic', 'red', properties => '{"colour": "red"}');
		  SELECT FROM sb.send('states.topic', 'plain');
		  SELECT FROM sb.send('states.topic', 'urgent', subject => 'urgent');
		  SELECT FROM sb.send('states.topic', '{"size": 2}');
		  SELECT string_agg(body, ',') FROM states.take('states.topic/subscriptions/red')},
		'red,urgent,{"size": 2}'
	],
	[
		'a message id is remembered, and a forward followed',
		q{SELECT duplicate FROM sb.send_batch('states.relay', '{again, onward}'::text[], message_ids => '{known, new}');
		  SELECT string_agg(body, ',') FROM states.take('states.relayed')},
		"t\nf\nforwarded,onward"
	],
	[
		'the free sessions are accepted, and a held one is not',
		q{SELECT string_agg(body || ':' || delivery_count, ',' ORDER BY a.session_id, m.ordinality)
		  FROM unnest(array_fill('states.sessions'::text, '{3}')) path, sb.accept_session(path) a,
		       states.take(path, a.session_token) WITH ORDINALITY m},
		'free 1:1,free 2:1,lapsed 1:2,lapsed 2:1'
	],
	[
		'a held session goes on where it was',
		q{SELECT convert_from(sb.get_session_state(states.token('held session')), 'UTF8');
		  SELECT FROM sb.complete(states.token('held 1'));
		  SELECT body FROM states.take('states.sessions', states.token('held session'));
		  SELECT sb.renew_session(states.token('empty session')) > now()},
		"in progress\nheld 2\nt"
	],
	[
		'a session without messages has kept its state',
		q{SELECT sb.get_session_state(session_token) = states.large_body() FROM sb.accept_session('states.sessions', 'stateful')},
		't'
	],
	[
		'history is replayed, and starts a new subscription',
		q{SELECT sb.replay('states.history', '-infinity');
		  SELECT FROM sb.create_subscription('states.published', 'new', start_at => '-infinity');
		  SELECT string_agg(coalesce(body, (body_bytes = states.large_body())::text), ',')
		  FROM unnest('{states.history, states.published/subscriptions/new}'::text[]) path, states.take(path)},
		"2\nretained,true,retained,true"
	],
	[
		'a stream goes on where it was',
		q{SELECT FROM sb.send('states.log', 'new');
		  SELECT string_agg(coalesce(body, (body_bytes = states.large_body())::text), ',')
		  FROM states.take('states.log/subscriptions/stream')},
		'half read,slow,true,new'
	],
	[
		"a new queue gets none of a dropped one's messages",
		q{SELECT count(*) FROM sb.create_queue('states.dropped') path, sb.peek(path)}, 0
	]);

sub create_states
{
	my ($node, $database) = @_;

	$node->query(slurp_file(dirname(__FILE__) . '/states.sql'), $database);
	return;
}

# Checks that nothing has changed, uses the messages, and drops the entities.
sub check_states
{
	my ($node, $database, $name) = @_;
	my $session = $node->session($database);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return subtest $name => sub {
		is( $session->query('SELECT states.contents() ORDER BY 1'),
			$session->query('TABLE states.original ORDER BY 1'),
			'the views show the same');
		is($session->query($_->[1]), $_->[2], $_->[0]) for @trials;
		is($session->query('SELECT sb.audit()'), 0, 'the audit repaired nothing');
		$session->query(
			q{SELECT sb.drop_entity(entity) FROM sb.entities WHERE entity LIKE 'states%' AND kind <> 'subscription';
			  SET client_min_messages = warning;
			  DROP SCHEMA states CASCADE});
		$session->quit;
	};
}

1;
