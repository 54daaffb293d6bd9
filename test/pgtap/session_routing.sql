-- Sessions on subscriptions, and at the end of forwards.
\ir include/session.psql
SELECT no_plan();

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 'x', requires_session => true) AS x,
       sb.create_subscription('t', 'y', requires_session => true) AS y,
       sb.create_subscription('t', 'plain') AS plain,
       sb.create_subscription('t', 'none', requires_session => true, filter => '1 = 0') AS none \gset
CALL put('t', 'a1 b1 a2');
SELECT sb.send('t', 'bare');
SELECT accept(:'x') AS xa, accept(:'y') AS ya \gset
SELECT is(taken(:'x', :'xa') || ' ' || taken(:'y', :'ya', 1), 'a1:1 a2:1 a1:1', 'each subscription has its own locks');
SELECT refuses(format('taken(%L, %L)', :'y', :'xa'), '22023', 'and its own tokens');
SELECT is(received(:'plain'), 'a1:1 b1:1 a2:1 bare:1', 'a subscription without sessions only carries the id');
SELECT is(listed(:'plain'), '', 'and lists no sessions');
SELECT results_eq($$SELECT entity, body, dead_letter_reason, dead_letter_description FROM sb.messages
                    WHERE dead_letter_reason IS NOT NULL ORDER BY 1$$,
    $$SELECT 't/subscriptions/' || name || '/$deadletterqueue', 'bare', 'Session id is null.',
             'Session enabled entity doesn''t allow a message whose session identifier is null.'
      FROM unnest('{x, y}'::text[]) name$$,
    'each matching subscription dead-letters a message without a session id');
SELECT is(received(:'x' || '/$deadletterqueue'), 'bare:0', 'where it can be received');

SELECT sb.send('t', repeat('large', 1000), session_id => 'l');
SELECT accept(:'x', 'l') AS xl \gset
SELECT sb.complete(lease(:'x', :'xl')), sb.complete(token(:'plain'));
SELECT accept(:'y', 'l') AS yl \gset
SELECT lease(:'y', :'yl'), sb.close_session(:'yl');
SELECT is(taken(:'y', accept(:'y', 'l'), mode => 'receive_and_delete'), repeat('large', 1000) || ':1', 'a shared body survives a close');
SELECT eventually('count(*) FROM sb.shared_body', '0', 'and is freed with its last copy');

SELECT sb.send('t', 's1', session_id => 's', delay => '10ms');
SELECT is(taken(:'x', accept(:'x', 's'), wait => '30s'), 's1:1', 'a topic''s scheduled message reaches the holder');

SELECT sb.create_topic('keyed');
SELECT sb.create_subscription('keyed', 's', requires_session => true, action => 'SET sys.SessionId = customer') AS keyed \gset
SELECT sb.send('keyed', 'k1', properties => '{"customer": "k"}'), sb.send('keyed', 'k2', session_id => 'z', properties => '{"customer": "k"}');
SELECT is(taken(:'keyed', accept(:'keyed', 'k')), 'k1:1 k2:1', 'an action can choose the session');
SELECT sb.send('keyed', 'long', properties => jsonb_build_object('customer', string_agg(md5(n::text), '')))
FROM generate_series(1, 300) n;
SELECT is((SELECT count(*) FROM sb.peek(:'keyed' || '/$deadletterqueue')), 1::bigint, 'but not one whose id is too long');

-- Forwards
SELECT new_queue('sink'), sb.create_queue('hop', forward_to => 'sink'), sb.create_topic('source');
SELECT sb.create_subscription('source', 's', forward_to => 'hop');
CALL put('source', 'a1 b1');
CALL put('hop', 'a2');
SELECT sb.send('sink', 'a3', session_id => 'a', via => 'hop');
SELECT sb.send('source', 'bare');
SELECT accept('sink') AS a \gset
SELECT is(taken('sink', :'a'), 'a1:1 a2:1 a3:1', 'forwards keep the session and its order');
SELECT is((SELECT string_agg(split_part(entity, '/', 1) || ':' || dead_letter_reason, ' ') FROM sb.messages
           WHERE body = 'bare' AND entity NOT LIKE 't/%'),
    'hop:Session id is null.', 'a message without an id is dead-lettered at the source');
SELECT sb.send('hop', 'a4', session_id => 'a', delay => '10ms');
SELECT is(taken('sink', :'a', wait => '30s'), 'a4:1', 'a scheduled message is forwarded to the holder');

SELECT sb.create_queue('backlog');
CALL put('backlog', 'c1 a5 c2');
SELECT sb.send('backlog', 'drained');
SELECT sb.alter_entity('backlog', forward_to => 'sink');
CALL put('backlog', 'c3');
SELECT eventually($$stored('backlog')$$, '', 'a backlog drains into sessions');
SELECT is(taken('sink', accept('sink', 'c')) || ' ' || taken('sink', :'a'), 'c1:1 c2:1 c3:1 a5:1', 'in order');
SELECT is((SELECT dead_letter_reason FROM sb.messages WHERE body = 'drained'), 'Session id is null.', 'but for what has no id');
SELECT is(accept_all('sink'), 'b', 'a forwarded message offers its session');

-- Dead-letter forwards
SELECT new_queue('graves'), sb.create_queue('heap');
SELECT sb.create_queue('work', requires_session => true, max_delivery_count => 1, forward_dead_letters_to => 'graves');
CALL put('work', 'a1 a2 a3 a4');
SELECT accept('work') AS a \gset
SELECT sb.dead_letter(lease('work', :'a')), sb.abandon(lease('work', :'a')), lease('work', :'a');
CALL lapse_session(:'a');
SELECT accept('work') AS a \gset
SELECT accept('graves') AS grave \gset
SELECT is(taken('graves', :'grave'), 'a1:1 a2:1 a3:1', 'dead letters of each kind are forwarded into their session, unlocked');
SELECT sb.alter_entity('work', forward_dead_letters_to => 'heap');
SELECT sb.dead_letter(lease('work', :'a'));
SELECT is(received('heap') || listed('heap'), 'a4:1', 'or out of sessions');

SELECT sb.create_queue('loose', forward_dead_letters_to => 'graves');
SELECT sb.send('loose', 'bare'), sb.send('loose', 'a9', session_id => 'a');
SELECT sb.dead_letter(lock_token, 'Bad') FROM sb.receive('loose', 2);
SELECT is(taken('graves', :'grave', wait => '30s'), 'a9:1', 'a plain queue''s dead letter joins its session');
SELECT is(dead('loose'), 'bare:Bad', 'and one without an id stays behind');

SELECT new_queue('ping'), sb.create_queue('pong', forward_to => 'ping'), sb.alter_entity('ping', forward_dead_letters_to => 'pong');
CALL put('ping', 'a1 a2');
SELECT accept('ping') AS a \gset
SELECT sb.dead_letter(lease('ping', :'a'));
SELECT is(taken('ping', :'a'), 'a2:1 a1:1', 'a dead letter that comes round again joins the tail');

-- Other settings
SELECT sb.create_queue('unique', requires_session => true, duplicate_window => '1h');
SELECT sb.send('unique', 'a1', session_id => 'a', message_id => 'm'), sb.send('unique', 'b1', session_id => 'b', message_id => 'm');
SELECT is(accept_all('unique'), 'a', 'a duplicate is dropped whatever its session');

SELECT sb.create_queue('express', requires_session => true, express => true);
SELECT count(*) FROM sb.send_batch('express', '{a1, a2}'::text[], session_id => 'a');
SELECT is(taken('express', accept('express')), 'a1:1 a2:1', 'an express queue has sessions, and a batch joins one');

SELECT sb.create_queue('replies', requires_session => true, temporary => true);
CALL put('replies', 'a1');
SELECT is(taken('replies', accept('replies')), 'a1:1', 'so has a temporary queue');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT finish();
