-- What sb.grant, sb.revoke and sb.has_right refuse, and how a missing right reads.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

CREATE ROLE regress_sbmsg_app;
SELECT sb.create_queue('q'), sb.create_topic('t'), sb.create_subscription('t', 's');
SELECT sb.grant(' Send , LISTEN,send', 'regress_sbmsg_app', 'Q');

CREATE TEMP TABLE bad_arguments (position serial, state text, arguments text);
INSERT INTO bad_arguments (state, arguments) VALUES
    ('22023', $$'read', 'public'$$),
    ('22023', $$'', 'public'$$),
    ('22023', $$'send,', 'public'$$),
    ('22023', $$'send listen', 'public'$$),
    ('22023', $$'send, all', 'regress_sbmsg_app', 'q'$$),
    ('22023', $$'send, create', 'regress_sbmsg_app', 'q'$$),
    ('22023', $$NULL, 'public'$$),
    ('22023', $$'send', NULL$$),
    ('42704', $$'send', 'regress_sbmsg_missing'$$),
    ('42704', $$'send', 'REGRESS_SBMSG_APP'$$),
    ('42704', $$'send', ''$$),
    ('SB001', $$'send', 'public', 'missing'$$),
    ('SB001', $$'listen', 'public', 't/subscriptions/missing'$$),
    ('SB010', $$'listen', 'regress_sbmsg_app', 'q/$deadletterqueue'$$),
    ('SB010', $$'listen, send', 'public', 't/subscriptions/s'$$);
SELECT pg_temp.refusal(state, format('sb.grant(%s)', arguments)) FROM bad_arguments ORDER BY position;

-- sb.revoke refuses the same, in the same words.
SELECT arguments FROM bad_arguments
WHERE pg_temp.refusal(state, format('sb.revoke(%s)', arguments)) <> pg_temp.refusal(state, format('sb.grant(%s)', arguments));

-- An empty name does not mean the namespace.
SELECT pg_temp.refusal('22023', $$sb.grant('manage', 'public', '')$$);

BEGIN READ ONLY;
SELECT pg_temp.refusal('25006', $$sb.grant('send', 'public')$$);
SELECT pg_temp.refusal('25006', $$sb.revoke('send', 'regress_sbmsg_app', 'q')$$);
SELECT sb.has_right('send', 'q', 'regress_sbmsg_app');
ROLLBACK;

SELECT pg_temp.refusal('22023', $$sb.has_right('send, listen', 'q')$$);
SELECT pg_temp.refusal('22023', $$sb.has_right(NULL, 'q')$$);
SELECT pg_temp.refusal('22023', $$sb.has_right('send', 'q', NULL)$$);
SELECT pg_temp.refusal('42704', $$sb.has_right('send', 'q', 'regress_sbmsg_missing')$$);
SELECT sb.has_right('send', 'missing');

SET ROLE regress_sbmsg_app;
SELECT pg_temp.refusal('42501', $$sb.send('t')$$);
SELECT pg_temp.refusal('42501', $$sb.peek('t/subscriptions/s/$deadletterqueue')$$);
SELECT pg_temp.refusal('42501', $$sb.drop_entity('q')$$);
SELECT pg_temp.refusal('42501', $$sb.create_queue('new')$$);
SELECT pg_temp.refusal('42501', $$sb.has_right('send', 'q', 'pg_monitor')$$);
RESET ROLE;

-- None of that changed a grant.
SELECT * FROM sb.grants ORDER BY rights;

SELECT sb.drop_entity('q'), sb.drop_entity('t');
DROP ROLE regress_sbmsg_app;
