-- What users build on an installed version, and an upgrade must leave working.

CREATE SCHEMA app;

-- A view over every view and function that the manual shows.
SELECT format('CREATE VIEW app.%I AS SELECT * FROM sb.%1$I', viewname) FROM pg_views WHERE schemaname = 'sb' \gexec
SELECT format('CREATE VIEW app.%I AS SELECT sb.%I(%s)::text AS result', 'calling_' || proname, proname,
              (SELECT string_agg('NULL::' || replace(replace(type::regtype::text, 'anycompatiblearray', 'text[]'),
                                                     'anycompatible', 'text'), ', ' ORDER BY position)
               FROM unnest(proargtypes::oid[]) WITH ORDINALITY a (type, position)))
FROM pg_proc WHERE pronamespace = 'sb'::regnamespace AND proname !~ '^_' AND prokind = 'f'
  AND prosrc <> 'sbmsg_call_overloaded' \gexec

SELECT sb.create_queue('app.inbox'), sb.send('app.inbox', 'kept', properties => '{"n": 1}');
CREATE VIEW app.inbox AS SELECT * FROM sb.peek('app.inbox');
CREATE TABLE app.archive AS SELECT m AS message FROM sb.peek('app.inbox') m;

-- A key, whose tokens must stay good.
CREATE TABLE app.secret AS SELECT sb.create_access_key('app', 'app') AS key;
SELECT sb.grant('listen', 'app', 'app.inbox');

-- Forwards set by an administrator, and by a role that manages just the two ends.
SELECT sb.create_queue('app.' || name) FROM unnest('{ours, our_target, theirs, their_target}'::text[]) name;
SELECT sb.grant('manage', 'app', 'app.theirs'), sb.grant('manage', 'app', 'app.their_target');
SELECT sb.alter_entity('app.ours', forward_to => 'app.our_target');
SET ROLE app;
SELECT sb.alter_entity('app.theirs', forward_to => 'app.their_target');
RESET ROLE;
