-- Purging sessions, and redriving dead letters into them.
\ir include/session.psql
SELECT no_plan();

SELECT new_queue('q');
CALL put('q', 'a1 a2 b1 b2 c1');
SELECT accept('q') AS a \gset
SELECT lease('q', :'a') AS a1, sb.set_session_state(:'a', 'kept') \gset
SELECT is(sb.purge('q', session_id => 'b'), 2::bigint, 'one session can be purged');
SELECT is(accept_all('q'), 'c', 'and is no longer offered');
SELECT is(sb.purge('q'), 2::bigint, 'a purge counts only messages');
SELECT is(listed('q') || ' ' || encode(sb.get_session_state(:'a'), 'escape'), 'a:1* c:0* kept',
    'and spares locks, states and what is leased');
SELECT is(sb.purge('q', states => '{locked}'), 1::bigint, 'unless it is asked for that');
SELECT lease_is_lost(:'a1', 'purged');
CALL put('q', 'a3');
SELECT is(taken('q', :'a'), 'a3:1', 'the holder carries on');

SELECT new_queue('stuck');
CALL put('stuck', 'a1 a2');
SELECT accept('stuck') AS a \gset
SELECT sb.abandon(lease('stuck', :'a'), delay => '1h'), sb.close_session(:'a');
SELECT is(accept_all('stuck'), '', 'a delayed message holds its session back');
SELECT sb.purge('stuck', states => '{scheduled}');
SELECT is(taken('stuck', accept('stuck')), 'a2:1', 'until it is purged');

SELECT new_queue('again');
CALL put('again', 'a1 a2 b1');
SELECT accept('again') AS a, accept('again') AS b \gset
SELECT sb.dead_letter(lease('again', :'a')), sb.dead_letter(lease('again', :'b')), sb.close_session(:'b');
SELECT is(sb.redrive('again/$deadletterqueue'), 2::bigint, 'dead letters are redriven');
SELECT is(taken('again', :'a'), 'a2:1 a1:1', 'to the tail of a held session');
SELECT is(taken('again', accept('again')), 'b1:1', 'or to one that had ended');

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 's', requires_session => true) AS s \gset
SELECT sb.send('t', 'bare');
SELECT is(sb.redrive(:'s' || '/$deadletterqueue') || ' ' || dead(:'s'), '0 bare:Session id is null.', 'one without an id stays put');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT finish();
