-- The entities and messages of Sbmsg::States.  A message's body names its state.

CREATE SCHEMA states;

-- What an application would know.
CREATE TABLE states.remembered (body text PRIMARY KEY, lock_token uuid, sequence_number bigint);

CREATE FUNCTION states.number(state text) RETURNS bigint LANGUAGE sql AS $$
    SELECT sequence_number FROM states.remembered WHERE body = state
$$;

CREATE FUNCTION states.token(state text) RETURNS uuid LANGUAGE sql AS $$
    SELECT lock_token FROM states.remembered WHERE body = state
$$;

CREATE FUNCTION states.take(entity text, session_token uuid = NULL) RETURNS SETOF sb.message LANGUAGE sql AS $$
    SELECT * FROM sb.receive(entity, 100, mode => 'receive_and_delete', session_token => session_token)
$$;

CREATE FUNCTION states.large_body() RETURNS bytea LANGUAGE sql AS $$
    SELECT string_agg(sha256(int4send(n)), '') FROM generate_series(1, 2000) n
$$;

-- When the worker gets round to a lapsed session, its message's available_at changes from one past time to another.
CREATE FUNCTION states.contents() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', entity, body, state,
                     md5((to_jsonb(m) - CASE body WHEN 'lapsed 1' THEN 'available_at' ELSE '' END)::text))
    FROM sb.messages m WHERE entity LIKE 'states%'
    UNION ALL SELECT concat_ws(' ', entity, body, outcome, md5(h::text)) FROM sb.history h WHERE entity LIKE 'states%'
    UNION ALL SELECT e::text FROM sb.entities e WHERE entity LIKE 'states%'
    UNION ALL SELECT s::text FROM sb.sessions s WHERE entity LIKE 'states%'
    UNION ALL SELECT r::text FROM sb.rules r WHERE entity LIKE 'states%'
    UNION ALL SELECT g::text FROM sb.grants g WHERE entity LIKE 'states%'
$$;

SELECT sb.create_queue('states', lock_duration => '1 h', max_delivery_count => 7, max_size_bytes => 1000000,
                       metadata => 'kept');
SELECT sb.grant('send', 'public', 'states');

SELECT sb.send('states', body, subject => E'tab\there', properties => '{"n": 1}', ttl => '1 day')
FROM unnest('{completed, locked, renewed, deferred, deferred and locked, dead and locked, dead, delayed, abandoned,
              released, lapsed}'::text[]) body;
INSERT INTO states.remembered SELECT body, lock_token, sequence_number FROM sb.receive('states', 10);
SELECT sb.receive('states', lock_duration => '10 ms');
SELECT CASE split_part(body, ' ', 1)
    WHEN 'completed' THEN sb.complete(lock_token)::text
    WHEN 'renewed' THEN sb.renew_lock(lock_token)::text
    WHEN 'deferred' THEN sb.defer(lock_token)::text
    WHEN 'dead' THEN sb.dead_letter(lock_token, 'why')::text
    WHEN 'delayed' THEN sb.abandon(lock_token, delay => '1 h')::text
    WHEN 'abandoned' THEN sb.abandon(lock_token, error => 'oops')::text
    WHEN 'released' THEN sb.release(lock_token)::text
END FROM states.remembered;
UPDATE states.remembered r SET lock_token = m.lock_token
FROM (SELECT * FROM sb.receive_deferred('states', ARRAY[states.number('deferred and locked')])
      UNION ALL SELECT * FROM sb.receive('states/$deadletterqueue')) m
WHERE m.body = r.body;
SELECT sb.send('states', 'active');
INSERT INTO states.remembered SELECT 'scheduled', NULL, sb.send('states', 'scheduled', delay => '1 h');

SELECT sb.create_queue('states.disabled', status => 'disabled');
SELECT sb.send('states.disabled', 'untransferred', via => 'states');

SELECT sb.create_topic('states.topic', express => true);
SELECT sb.create_subscription('states.topic', 'all', retry_delay => '1 min', retry_delay_max => '1 h');
SELECT sb.create_subscription('states.topic', 'red', filter => 'colour = @c', parameters => '{"@c": "red"}',
                              action => 'SET seen = TRUE');
SELECT sb.create_rule('states.topic/subscriptions/red', 'urgent', correlation => '{"subject": "urgent"}');
SELECT sb.create_rule('states.topic/subscriptions/red', 'large', body_filter => '$.size > 1');
SELECT sb.send('states.topic', states.large_body(), envelope => '\x00ff', properties => '{"colour": "red", "n": 1}',
               property_types => '{"n": "double"}');
SELECT sb.send('states.topic', 'not yet routed', delay => '1 h');

SELECT sb.create_queue('states.relayed');
SELECT sb.create_queue('states.relay', forward_to => 'states.relayed', duplicate_window => '1 day');
SELECT sb.send('states.relay', 'forwarded', message_id => 'known');

-- A session's id names its state too.
SELECT sb.create_queue('states.sessions', requires_session => true, lock_duration => '1 h', auto_delete_on_idle => '1 day');
SELECT sb.send('states.sessions', session_id || ' ' || n, session_id => session_id)
FROM unnest('{free, held, lapsed}'::text[]) session_id, generate_series(1, 2) n ORDER BY n, session_id;
INSERT INTO states.remembered
SELECT a.session_id || ' session', a.session_token
FROM unnest('{held, empty, stateful}'::text[]) id, sb.accept_session('states.sessions', id) a;
INSERT INTO states.remembered
SELECT body, lock_token FROM sb.receive('states.sessions', session_token => states.token('held session'));
SELECT sb.set_session_state(states.token('held session'), 'in progress');
SELECT sb.set_session_state(states.token('stateful session'), states.large_body());
SELECT sb.close_session(states.token('stateful session'));
SELECT sb.receive('states.sessions', session_token => session_token)
FROM sb.accept_session('states.sessions', 'lapsed', lock_duration => '10 ms');

SELECT sb.create_queue('states.history', retain => '1 week'), sb.create_topic('states.published', retain => '1 week');
SELECT sb.send(entity, 'retained'), sb.send(entity, states.large_body())
FROM unnest('{states.history, states.published}'::text[]) entity;
SELECT count(*) FROM states.take('states.history');

-- The stream has passed a sender that committed later, and is between two copies of one message.
SELECT sb.create_topic('states.log'), sb.create_subscription('states.log', 'stream', stream => true);
SELECT sb.create_rule('states.log/subscriptions/stream', 'twice', filter => 'twice = TRUE', action => 'SET second = TRUE');
BEGIN;
SELECT sb.send('states.log', 'slow');
PREPARE TRANSACTION 'states';
SELECT sb.send('states.log', 'half read', properties => '{"twice": true}'), sb.send('states.log', states.large_body());
SELECT body FROM sb.receive('states.log/subscriptions/stream', mode => 'receive_and_delete');
COMMIT PREPARED 'states';

SELECT sb.create_queue('states.dropped'), sb.send('states.dropped', 'gone'), sb.drop_entity('states.dropped');

SELECT pg_sleep_for('10 ms');
CREATE TABLE states.original AS SELECT states.contents();
