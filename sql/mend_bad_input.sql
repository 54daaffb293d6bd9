-- What the functions that mend, and sb.health, refuse.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('q'), sb.create_topic('t'), sb.create_subscription('t', 's');
SELECT sb.create_subscription('t', 'sessions', requires_session => true);
SELECT count(*) FROM sb.send_batch('q', ARRAY['dead', 'alive']);
SELECT count(sb.dead_letter(lock_token)) FROM sb.receive('q');
SELECT pg_temp.fingerprint() AS before \gset

-- What sb.purge and sb.redrive both take.
SELECT pg_temp.refusal(state, format(call, name))
FROM (VALUES (1, '22023', $$sb.%s(NULL)$$),
             (2, '22023', $$sb.%s('')$$),
             (3, 'SB001', $$sb.%s('missing/$deadletterqueue')$$),
             (4, 'SB010', $$sb.%s('t/$deadletterqueue')$$),
             (5, '22023', $$sb.%s('q/$deadletterqueue', max_messages => 0)$$),
             (6, '22023', $$sb.%s('q/$deadletterqueue', max_messages => -1)$$)) calls (place, state, call),
     unnest('{purge, redrive}'::text[]) name
ORDER BY place, name;

SELECT pg_temp.refusal('22023', $$sb.purge('q', states => '{active, dead}')$$);
SELECT pg_temp.refusal('22023', $$sb.purge('q', states => '{active, NULL}')$$);
SELECT pg_temp.refusal('22023', $$sb.purge('q', states => '{{active}, {locked}}')$$);

SELECT pg_temp.refusal('SB010', $$sb.redrive('q')$$);
SELECT pg_temp.refusal('22023', $$sb.redrive('q/$transfer/$deadletterqueue')$$);
SELECT pg_temp.refusal('22023', $$sb.redrive('q/$deadletterqueue', sequence_numbers => '{1, NULL}')$$);
SELECT pg_temp.refusal('22023', $$sb.redrive('q/$deadletterqueue', sequence_numbers => '{{1}, {2}}')$$);
SELECT pg_temp.refusal('22023', $$sb.redrive('q/$deadletterqueue', destination => '')$$);
SELECT pg_temp.refusal('SB001', $$sb.redrive('q/$deadletterqueue', destination => 'missing')$$);
SELECT pg_temp.refusal('SB010', $$sb.redrive('q/$deadletterqueue', destination => 't/subscriptions/s')$$);
SELECT pg_temp.refusal('SB010', $$sb.redrive('q/$deadletterqueue', destination => 'q/$deadletterqueue')$$);

SELECT pg_temp.refusal(state, call)
FROM (VALUES ('22023', $$sb.move('q', NULL)$$),
             ('22023', $$sb.move('q', '/Q')$$),
             ('22023', $$sb.move('q', 't', max_messages => 0)$$),
             ('SB001', $$sb.move('q', 'missing')$$),
             ('SB010', $$sb.move('q', 't/$deadletterqueue')$$),
             ('SB010', $$sb.move('q', 'q/$transfer/$deadletterqueue')$$),
             ('SB010', $$sb.redrive('t')$$),
             ('22023', $$sb.edit('q', NULL, 'x')$$),
             ('22023', $$sb.edit('q', 1)$$),
             ('22023', $$sb.edit('q', 1, 'x', 'x')$$),
             ('22023', $$sb.edit('q', 1, properties => '{"a": [1]}')$$),
             ('22023', $$sb.edit('q', 1, 'x', property_types => '{"a": "int"}')$$),
             ('22023', $$sb.edit('q', 1, remove_properties => '{NULL}')$$),
             ('SB007', $$sb.edit('q', 0, 'x')$$),
             ('22023', $$sb.reschedule('q', NULL)$$),
             ('22023', $$sb.reschedule('q', '{1}', 'infinity')$$),
             ('22023', $$sb.unlock('q', '{1}', 'a')$$),
             ('SB010', $$sb.unlock('q', session_id => 'a')$$),
             ('SB010', $$sb.unlock('t/subscriptions/sessions', '{1}')$$),
             ('SB010', $$sb.unlock('t')$$)) calls (state, call);

-- An empty selection is nothing, not everything.
SELECT sb.purge('q', states => '{}'), sb.purge('q', session_id => ''), sb.purge('q', before => '-infinity'),
       sb.redrive('q/$deadletterqueue', sequence_numbers => '{}'), sb.redrive('q/$deadletterqueue', with_reason => '');

SELECT DISTINCT pg_temp.refusal('22023', format('sb.health(%s => %s)', name, value))
FROM unnest('{max_transaction_time, max_transaction_age, max_dead_rows}'::text[]) name, unnest(ARRAY['NULL', $$'-1'$$]) value;

BEGIN READ ONLY;
SELECT pg_temp.refusal('25006', $$sb.purge('q')$$);
SELECT pg_temp.refusal('25006', $$sb.redrive('q/$deadletterqueue')$$);
SELECT pg_temp.refusal('25006', call)
FROM unnest(ARRAY[$$sb.move('q', 't')$$, $$sb.edit('q', 1, 'x')$$, $$sb.reschedule('q', '{1}')$$, $$sb.unlock('q')$$]) call;
SELECT check_name FROM sb.health();
SELECT entity, active, dead_lettered FROM sb.stats ORDER BY entity;
ROLLBACK;

SELECT pg_temp.fingerprint() = :'before' AS nothing_changed;
SELECT count(sb.drop_entity(path)) FROM unnest('{q, t}'::text[]) path;
