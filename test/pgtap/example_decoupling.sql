-- Runs examples/topologies/decoupling.sql, and checks what it claims.

\ir ../../examples/topologies/decoupling.sql
\ir topic_helpers.psql

SELECT bag_eq($$SELECT subject, properties->>'region', count(*) FROM read_by_alice GROUP BY 1, 2$$,
    $$SELECT topic, 'north', 50::bigint FROM topics$$, 'Alice read her region''s events from every topic');
SELECT bag_eq($$SELECT entity, subject, properties->>'region', count(*) FROM sb.messages GROUP BY 1, 2, 3$$,
    $$SELECT 'sales/bob' AS entity, topic, 'south', 50::bigint FROM topics$$, 'Bob''s wait in his queue, and the topics are empty');

SELECT sb.alter_entity('erp/orders/subscriptions/bob', reset => '{forward_to}');
SELECT throws_ok($$SELECT sb.send('erp/orders', jsonb_build_object('event', event), properties => '{"region": "south"}')
                   FROM generate_series(1, 50) event$$,
    'SB009', NULL, 'without the forward, his backlog would stop the sender');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
