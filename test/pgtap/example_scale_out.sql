-- Runs examples/topologies/scale_out.sql, and checks what it claims.

\ir ../../examples/topologies/scale_out.sql
\ir topic_helpers.psql

SELECT results_eq('SELECT count(*), count(DISTINCT entity) FROM sb.messages GROUP BY body ORDER BY 1',
    'VALUES (1::bigint, 1::bigint), (200, 200), (4000, 4000)', 'messages reach a store, a region and everybody, once each');
SELECT is_empty($$SELECT entity FROM sb.messages WHERE entity !~ '^prices/region-\d+/subscriptions/store-\d+$'$$,
    'nothing is left on the way');
SELECT is(take('prices/region-7/subscriptions/store-42'),
    'Tea is 3.20 everywhere Coffee is 2.90 in region 7 Biscuits are free in one store', 'a store receives in order');
SELECT is(take('prices/region-8/subscriptions/store-42'), 'Tea is 3.20 everywhere', 'and only what is meant for it');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
