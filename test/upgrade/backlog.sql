-- A backlog in every state, of ten times :each messages.

SELECT sb.create_queue('backlog.' || name, lock_duration => '1 day')
FROM unnest('{active, locked, deferred, retrying, dead, scheduled}'::text[]) name;
SELECT sb.create_queue('backlog.sessions', requires_session => true),
       sb.create_queue('backlog.unique', duplicate_window => '1 day', default_ttl => '1 day'),
       sb.create_topic('backlog.topic');
SELECT sb.create_subscription('backlog.topic', name) FROM unnest('{a, b}'::text[]) name;

SELECT count(sb.send('backlog.' || name, repeat(md5(n::text), 8), properties => jsonb_build_object('n', n),
                     delay => CASE name WHEN 'scheduled' THEN interval '1 day' END,
                     session_id => CASE name WHEN 'sessions' THEN (n / 10)::text END))
FROM unnest('{active, locked, deferred, retrying, dead, scheduled, sessions, unique}'::text[]) name,
     generate_series(1, :each) n;

-- These bodies are large enough to be shared.
SELECT count(sb.send('backlog.topic', repeat(md5(n::text), 40))) FROM generate_series(1, :each) n;

SELECT format('SELECT count(%s) FROM sb.receive(%L, 100)', settlement, 'backlog.' || name)
FROM (VALUES ('locked', 'lock_token'),
             ('deferred', 'sb.defer(lock_token)'),
             ('retrying', $$sb.abandon(lock_token, delay => '1 day')$$),
             ('dead', 'sb.dead_letter(lock_token)')) s (name, settlement),
     generate_series(1, :each / 100) \gexec

-- The view keeps the columns that this version has.
CREATE VIEW backlog_digest AS
SELECT count(*) AS messages, count(DISTINCT (entity, state)) AS kinds, sum(hashtextextended(m::text, 0)) AS hash
FROM (SELECT * FROM sb.messages WHERE entity LIKE 'backlog.%') m;
