# A queue with a message in every state, for tests that must carry it across
# a restart, a restore or the like.

package Sbmsg::States;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;

our @EXPORT_OK = qw(create_states check_states);

# Each message's body names its state.  "remembered" is what an application
# would know, and "original" is what must not change.
sub create_states
{
	my ($node, $database) = @_;

	$node->query(<<~'SQL', $database);
		SELECT sb.create_queue('states', lock_duration => '1 h', max_delivery_count => 7, metadata => 'kept');
		SELECT sb.send('states', body, subject => 's', properties => '{"n": 1}', ttl => '1 day')
		FROM unnest('{completed, locked, deferred, dead, delayed, abandoned}'::text[]) body;
		CREATE TABLE remembered AS SELECT body, lock_token, sequence_number FROM sb.receive('states', 6);
		SELECT CASE body
		    WHEN 'completed' THEN sb.complete(lock_token)::text
		    WHEN 'deferred' THEN sb.defer(lock_token)::text
		    WHEN 'dead' THEN sb.dead_letter(lock_token, 'why')::text
		    WHEN 'delayed' THEN sb.abandon(lock_token, delay => '1 h')::text
		    WHEN 'abandoned' THEN sb.abandon(lock_token, error => 'oops')::text
		END FROM remembered;
		SELECT sb.send('states', 'active');
		INSERT INTO remembered SELECT 'scheduled', NULL, sb.send('states', 'scheduled', delay => '1 h');
		CREATE TABLE original AS
		SELECT m::text AS line FROM sb.messages m WHERE entity LIKE 'states%'
		UNION ALL SELECT e::text FROM sb.entities e WHERE entity = 'states';
		SQL
	return;
}

# Checks that nothing has changed, and then uses the messages up.
sub check_states
{
	my ($node, $database, $name) = @_;
	my $query = sub { $node->query($_[0], $database) };

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return subtest $name => sub {
		is( $query->(
				q{SELECT m::text FROM sb.messages m WHERE entity LIKE 'states%'
				  UNION ALL SELECT e::text FROM sb.entities e WHERE entity = 'states' ORDER BY 1}),
			$query->('TABLE original ORDER BY 1'),
			'the queue and its messages are unchanged');
		is( $query->(
				q{SELECT sb.send('states', 'new') > max(sequence_number) FROM remembered;
				  SELECT string_agg(body || delivery_count, ',')
				  FROM sb.receive('states', 10, mode => 'receive_and_delete')}),
			"t\nabandoned2,active1,new1",
			'the active ones are received in order, ahead of a new one');
		is( $query->(
				q{SELECT body FROM sb.receive_deferred('states',
				      ARRAY(SELECT sequence_number FROM remembered WHERE body = 'deferred'), 'receive_and_delete');
				  SELECT body FROM sb.receive('states/$deadletterqueue', 10, mode => 'receive_and_delete')}),
			"deferred\ndead",
			'so are the deferred one and the dead letter');
		$query->(
			q{SELECT sb.complete(lock_token) FROM remembered WHERE body = 'locked';
			  SELECT sb.cancel_scheduled('states', sequence_number) FROM remembered WHERE body = 'scheduled'});
		is($query->(q{SELECT body FROM sb.peek('states')}),
			'delayed', 'the lock token and the scheduled number still work');
		is($query->('SELECT sb.audit()'), 0, 'the audit repaired nothing');
		$query->(q{SELECT sb.drop_entity('states'); DROP TABLE remembered, original});
	};
}

1;
