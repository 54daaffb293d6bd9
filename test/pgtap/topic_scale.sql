-- 2,000 subscriptions and 100,000 correlation rules, made in one transaction.

\ir topic_helpers.psql

BEGIN;
SELECT sb.create_topic('wide');
SELECT count(sb.create_subscription('wide', 's' || s, filter => format('tenant = %s OR everyone = TRUE', s)))
FROM generate_series(0, 1999) s;
SELECT count(sb.create_rule('wide/subscriptions/s' || r % 2000, 'r' || r,
                            correlation => jsonb_build_object('correlation_id', 'key' || r)))
FROM generate_series(0, 99999) r;
COMMIT;

SELECT is(count(*), 102000::bigint, 'every rule is listed') FROM sb.rules;

SELECT count(sb.send('wide', r, correlation_id => 'key' || r)) FROM generate_series(0, 99999, 271) r;
SELECT bag_eq('SELECT entity, body FROM sb.messages',
    $$SELECT 'wide/subscriptions/s' || r % 2000, r::text FROM generate_series(0, 99999, 271) r$$,
    'each message reaches the one subscription with its correlation id');

SELECT sb.send('wide', 'nobody', correlation_id => 'key100000'),
       sb.send('wide', 'once', correlation_id => 'key2007', properties => '{"tenant": 7}'),
       sb.send('wide', 'twice', correlation_id => 'key2008', properties => '{"tenant": 7}');
SELECT is(whereabouts('nobody'), '', 'an unknown id reaches none');
SELECT is(whereabouts('once'), 'wide/subscriptions/s7', 'two rules of one subscription give one copy');
SELECT is(whereabouts('twice'), 'wide/subscriptions/s7 wide/subscriptions/s8', 'rules of two give two');

SELECT sb.send('wide', repeat('x', 100000), subject => 'broadcast', properties => '{"everyone": true}');
SELECT is(count(DISTINCT entity), 2000::bigint, 'a broadcast reaches all') FROM sb.messages WHERE subject = 'broadcast';
SELECT is(count(*), 1::bigint, 'with one body') FROM sb.shared_body;

SELECT sb.drop_rule('wide/subscriptions/s7', 'r2007');
SELECT sb.send('wide', 'dropped', correlation_id => 'key2007'), sb.send('wide', 'kept', correlation_id => 'key4007');
SELECT is(ARRAY[whereabouts('dropped'), whereabouts('kept')], ARRAY['', 'wide/subscriptions/s7'], 'one rule can be dropped');

SELECT sb.drop_entity('wide');
SELECT is_empty('SELECT 1 FROM sb.entities UNION ALL SELECT 1 FROM sb.stored_rule', 'and so can the topic');
CALL eventually('SELECT count(*) FROM sb.shared_body', '0', 'with all that it held');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
