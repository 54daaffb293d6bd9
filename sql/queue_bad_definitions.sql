-- Bad names and settings are refused, and change nothing.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('q');
SELECT pg_temp.fingerprint() AS before \gset

-- Names
SELECT pg_temp.refusal('22023', 'sb.create_queue()');
SELECT quote_literal(name), pg_temp.refusal('22023', format('sb.create_queue(%L)', name))
FROM unnest(ARRAY['', '/', 'a b', 'a@b', 'a?b', 'a#b', 'a*b', '-a', 'a.', 'a/', '_', '$Default',
                  'a/Subscriptions/b', 'a/subscriptions', 'subscriptions/a', 'a/$deadletterqueue']) name;
SELECT pg_temp.refusal('22023', $$sb.create_queue(repeat('n', 261))$$);
SELECT length(pg_temp.refusal('22023', $$sb.create_queue(repeat('n', 1000000))$$)) < 1000;

-- Each bad setting gets the same error from create, replace and alter.
SELECT setting, string_agg(DISTINCT pg_temp.refusal('22023', format(call, setting)), E'\n')
FROM unnest(ARRAY[
        $$lock_duration => '9ms'$$, $$lock_duration => '-1s'$$, $$lock_duration => '24:00:00.000001'$$,
        $$lock_duration => '178000000 years'$$, $$max_delivery_count => 0$$, $$max_delivery_count => -1$$,
        $$retry_delay => '-1s'$$, $$retry_delay => '178000000 years'$$,
        $$retry_delay => '1s', retry_delay_max => '-1s'$$, $$retry_delay => '2s', retry_delay_max => '1s'$$,
        $$default_ttl => '0'$$, $$default_ttl => '-1s'$$, $$default_ttl => '-178000000 years'$$,
        $$max_size_bytes => 0$$, $$max_size_bytes => -1$$,
        $$max_message_bytes => 0$$, $$max_message_bytes => 104857601$$,
        $$status => 'paused'$$, $$status => ''$$, $$metadata => repeat('m', 1025)$$
     ]) WITH ORDINALITY s (setting, position),
     unnest(ARRAY[$$sb.create_queue('new', %s)$$, $$sb.create_queue('q', %s, or_replace => true)$$,
                  $$sb.alter_entity('q', %s)$$]) call
GROUP BY setting, position ORDER BY position;

SELECT pg_temp.refusal('22023', $$sb.create_queue('q', if_not_exists => true, or_replace => true)$$);
SELECT pg_temp.refusal('22023', $$sb.create_queue('new', if_not_exists => NULL)$$);
SELECT pg_temp.refusal('22023', $$sb.create_queue('new', or_replace => NULL)$$);

SELECT pg_temp.refusal('22023', $$sb.alter_entity(NULL, metadata => 'm')$$);
SELECT pg_temp.refusal('SB001', $$sb.alter_entity('missing', metadata => 'm')$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('q', metadata => 'm', reset => '{colour}')$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('q', reset => '{NULL}')$$);
SELECT pg_temp.refusal('22023', $$sb.alter_entity('q', metadata => 'm', reset => '{metadata}')$$);
SELECT pg_temp.refusal('SB010', $$sb.alter_entity('q', dead_letter_on_filter_error => false)$$);
SELECT pg_temp.refusal('SB010', $$sb.alter_entity('q/$deadletterqueue', metadata => 'm')$$);

SELECT pg_temp.refusal('22023', $$sb.drop_entity(NULL)$$);
SELECT pg_temp.refusal('22023', $$sb.drop_entity('q', if_exists => NULL)$$);
SELECT pg_temp.refusal('SB010', $$sb.drop_entity('q/$deadletterqueue')$$);
SELECT pg_temp.refusal('SB010', $$sb.drop_entity('q/$transfer/$deadletterqueue', if_exists => true)$$);

SELECT pg_temp.fingerprint() = :'before' AS unchanged;
SELECT sb.drop_entity('q');
