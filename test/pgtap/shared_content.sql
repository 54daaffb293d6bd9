-- What is shared and what a copy has of its own add up to the same message, wherever it is read.

\ir topic_helpers.psql

CREATE VIEW bodies AS SELECT count(*)::int FROM sb.shared_body;

-- Returns one copy as a peek has it, or the difference if the view does not agree.
CREATE FUNCTION shown(source text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(DISTINCT concat_ws(' ', length(body), properties, property_types, envelope), ' but ')
    FROM (SELECT body, properties, property_types, envelope FROM sb.peek(source)
          UNION ALL
          SELECT body, properties, property_types, envelope FROM sb.messages WHERE entity = source) m;
$$;

SELECT sb.create_queue('q'), sb.create_topic('t');
SELECT sb.create_subscription('t', 'acts', action => 'REMOVE n') AS acts,
       sb.create_subscription('t', 'a') AS a, sb.create_subscription('t', 'b', retain => '1 h') AS b \gset

BEGIN;
SELECT sb.send('q', repeat('x', 399)), sb.send('t', repeat('x', 199));
SELECT (TABLE bodies) AS small \gset
SELECT sb.send('q', repeat('x', 400)), sb.send('t', repeat('x', 200)), sb.send('t', '', envelope => repeat('e', 200)::bytea);
SELECT (TABLE bodies) AS large \gset
ROLLBACK;
SELECT is(:small, 0, 'small content stays in each row');
SELECT is(:large, 3, 'larger content is stored apart, also if it is an envelope');

\set sent '300 {"n": 1} {"n": "int"} \\x01'
SELECT sb.send('t', repeat('x', 300), properties => '{"n": 1}', property_types => '{"n": "int"}', envelope => '\x01');
SELECT is(shown(:'a'), :'sent', 'a copy has the shared properties and envelope');
SELECT is(shown(:'acts'), '300 {"RuleName": "$Default"} \x01', 'but an action''s properties replace them, types included');
SELECT results_eq('SELECT count(properties), count(envelope), count(body_id) FROM sb.stored_message', 'VALUES (1::bigint, 0::bigint, 0::bigint)',
    'only that copy has any in its row, and none is in the index of bodies');

SELECT sb.abandon(lock_next(:'a'));
SELECT is(shown(:'a'), :'sent', 'a lease and its end change nothing');
SELECT is(count(properties), 1::bigint, 'and copy nothing') FROM sb.stored_message;
SELECT sb.abandon(lock_next(:'a'), properties => '{"tried": true}');
SELECT is(shown(:'a'), '300 {"n": 1, "tried": true} {"n": "int"} \x01', 'a settlement adds to the shared properties');
SELECT is(shown(:'b'), :'sent', 'for its own copy alone');

SELECT sb.dead_letter(lock_next(:'b'), 'why');
SELECT is(shown(:'b' || '/$deadletterqueue'), '300 {"n": 1, "DeadLetterReason": "why"} {"n": "int"} \x01', 'so does dead-lettering');
SELECT sb.redrive(:'b' || '/$deadletterqueue');
SELECT is(shown(:'b'), :'sent', 'and a redrive takes that back');
SELECT sb.purge(:'a'), sb.purge(:'acts'), sb.purge(:'b');

-- Once a copy has lost all its properties, it must not fall back on the shared ones.
SELECT sb.create_queue('graveyard'), sb.create_queue('brief', forward_dead_letters_to => 'graveyard');
SELECT sb.send('brief', repeat('x', 399), properties => '{"DeadLetterReason": "mine"}');
SELECT sb.dead_letter(lock_next('brief'), 'why');
SELECT sb.dead_letter(lock_next('graveyard'), 'again');
SELECT sb.redrive('graveyard/$deadletterqueue');
SELECT is(shown('graveyard'), '399 {}', 'a copy can have fewer properties than were shared');
SELECT sb.abandon(lock_next('graveyard'));
SELECT is(shown('graveyard'), '399 {}', 'and keeps it so');
SELECT sb.purge('graveyard');

-- Generated ids
SELECT message_id AS id FROM sb.send_batch('t', ARRAY['m']) \gset
SELECT is_empty('SELECT FROM sb.stored_message WHERE message_id IS NOT NULL', 'a generated id is not stored in full');
SELECT is(count(*), 3::bigint, 'but the view finds each copy by it') FROM sb.messages WHERE message_id = :'id';
SELECT is(message_id, :'id', 'a receive has it') FROM sb.receive(:'b', mode => 'receive_and_delete');
SELECT is(count(*), 1::bigint, 'and so has history') FROM sb.finished_message WHERE message_id = :'id';
SELECT sb.send('q', 'm', message_id => :'id'), sb.send('q', 'm', message_id => upper(:'id')), sb.send('q', 'm', message_id => repeat('0', 32));
SELECT is(array_agg(message_id), ARRAY[:'id', upper(:'id'), repeat('0', 32)], 'an id that only looks generated is kept as it is')
FROM sb.receive('q', 3, mode => 'receive_and_delete');

-- A batch finds its bodies among those of others, in any order.
SELECT sb.create_queue('other');
SELECT count(sb.send(CASE WHEN n % 3 = 0 AND n NOT BETWEEN 300 AND 1500 THEN 'q' ELSE 'other' END, rpad(n::text, 400), subject => n::text))
FROM generate_series(1, 1800) n;
SELECT count(sb.dead_letter(lock_token)) FROM (SELECT * FROM sb.receive('q', 50)) m;
SELECT sb.redrive('q/$deadletterqueue');
SELECT is(count(*) FILTER (WHERE body = rpad(subject, 400)), 199::bigint, 'each message of a batch has its own body')
FROM sb.receive('q', 1000, mode => 'receive_and_delete');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
