-- What short-lived entities and sb.detach refuse.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('q', auto_delete_on_idle => '1 day'), sb.create_queue('mine', temporary => true), sb.create_topic('t');
SELECT sb.create_subscription('t', 'lasting'), sb.create_subscription('t', 'passing', durable => false, shared => false);
SELECT sb.send('mine', 'kept') > 0, sb.send('t', 'kept') > 0;
SELECT pg_temp.fingerprint() AS before \gset

-- The idle time is a second or more.
SELECT pg_temp.refusal('22023', format($$sb.create_queue('new', auto_delete_on_idle => %L)$$, idle))
FROM unnest('{999 ms, 0, -1 h, 1 day -25 h, 200000 years}'::text[]) idle;
SELECT pg_temp.refusal('22023', $$sb.create_topic('new', auto_delete_on_idle => '0')$$);
SELECT pg_temp.refusal('22023', $$sb.create_subscription('t', 'new', auto_delete_on_idle => '0')$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('q', auto_delete_on_idle => '0')$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('q', auto_delete_on_idle => '1 h', reset => '{auto_delete_on_idle}')$$);

-- Only a temporary entity can go without a name, and a name that is given is checked.
SELECT pg_temp.refusal('22023', $$sb.create_queue(temporary => false)$$);
SELECT pg_temp.refusal('22023', $$sb.create_topic(auto_delete_on_idle => '1 h')$$);
SELECT pg_temp.refusal('22023', $$sb.create_subscription('t', NULL, durable => false, shared => false)$$);
SELECT pg_temp.refusal('22023', $$sb.create_queue('', temporary => true)$$);
SELECT pg_temp.refusal('SB002', $$sb.create_queue('q', temporary => true)$$);
SELECT pg_temp.refusal('SB002', $$sb.create_queue('mine', temporary => true)$$);
SELECT pg_temp.refusal('SB002', $$sb.create_subscription('t', 'passing', durable => false, shared => false)$$);

-- An entity's kind of life is fixed.
SELECT pg_temp.refusal('22023', $$sb.alter_entity('q', temporary => true)$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('mine', temporary => false)$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('mine', reset => '{temporary}')$$);
SELECT pg_temp.refusal('22023', $$sb.create_queue('mine', or_replace => true)$$);
SELECT pg_temp.refusal('22023', $$sb.create_topic('t', temporary => true, or_replace => true)$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('t/subscriptions/lasting', durable => false)$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('t/subscriptions/lasting', shared => false)$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('t/subscriptions/passing', reset => '{shared}')$$);
SELECT pg_temp.refusal('22023', $$sb.create_subscription('t', 'passing', shared => false, or_replace => true)$$);

-- Each of these settings belongs to some kinds of entity.
SELECT pg_temp.refusal('SB010', $$sb.alter_entity('t/subscriptions/lasting', temporary => true)$$);
SELECT pg_temp.refusal('SB010', $$sb.alter_entity('q', durable => false)$$);
SELECT pg_temp.refusal('SB010', $$sb.alter_entity('t', shared => false)$$);

-- sb.detach takes a subscription.
SELECT pg_temp.refusal('22023', $$sb.detach(NULL)$$);
SELECT pg_temp.refusal('22023', $$sb.detach('')$$);
SELECT pg_temp.refusal('SB001', $$sb.detach('t/subscriptions/missing')$$);
SELECT pg_temp.refusal('SB010', format('sb.detach(%L)', path))
FROM unnest('{mine, t, t/subscriptions/passing/$deadletterqueue}'::text[]) path;

BEGIN READ ONLY;
SELECT pg_temp.refusal('25006', $$sb.create_queue(temporary => true)$$);
SELECT pg_temp.refusal('25006', $$sb.detach('t/subscriptions/passing')$$);
ROLLBACK;

SELECT pg_temp.fingerprint() = :'before' AS nothing_changed;
SELECT sb.drop_entity(path) FROM unnest('{q, mine, t}'::text[]) path;
