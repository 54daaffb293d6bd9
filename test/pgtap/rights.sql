-- Membership, PUBLIC, the create right, forwarding, and the life of a grant.

\ir include/queue.psql

CREATE ROLE rights_team;
CREATE ROLE rights_ann IN ROLE rights_team;
CREATE ROLE rights_bob;
CREATE ROLE rights_aloof NOINHERIT IN ROLE rights_team;

-- Evaluates an expression as a role.  Returns its value, or the SQLSTATE.
CREATE FUNCTION run_as(role text, expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM set_config('role', 'rights_' || role, true);
    EXECUTE 'SELECT ' || expression INTO result;
    RESET ROLE;
    RETURN result;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END
$$;

CREATE FUNCTION may_send(role text, entity text) RETURNS boolean
RETURN CASE run_as(role, format($$sb.send(%L, 'm') > 0$$, entity)) WHEN 'true' THEN true WHEN '42501' THEN false END;

CREATE FUNCTION grants_seen_by(role text) RETURNS text
RETURN run_as(role, $$string_agg(concat_ws(':', entity, role, rights), ' ' ORDER BY entity, role, rights) FROM sb.grants$$);

CREATE PROCEDURE revoke_all() LANGUAGE sql AS $$ SELECT count(sb.revoke(rights, role, entity)) FROM sb.grants $$;

SELECT no_plan();
SELECT sb.create_queue('q'), sb.create_queue('next'), sb.create_topic('t'), sb.create_subscription('t', 's');

-- Membership
SELECT sb.grant('send', 'rights_team', 'q');
SELECT is(may_send('ann', 'q'), true, 'a member has the rights of its role');
SELECT is(may_send('aloof', 'q'), false, 'unless it does not inherit');
SELECT is(may_send('bob', 'q'), false, 'others do not');
GRANT rights_ann TO rights_bob;
SELECT is(may_send('bob', 'q'), true, 'a new, indirect membership counts at once');
SELECT is(run_as('bob', $$sb.has_right('send', 'q', 'rights_team')$$), 'true', 'a member may ask about its role');
SELECT is(grants_seen_by('bob'), 'q:rights_team:send', 'and sees its grants');
SELECT is(run_as('team', $$sb.has_right('send', 'q', 'rights_bob')$$), '42501', 'a role may not ask about its members');
REVOKE rights_ann FROM rights_bob;
SELECT is(may_send('bob', 'q'), false, 'the end of a membership counts at once');
ALTER ROLE rights_bob SUPERUSER;
SELECT is(may_send('bob', 'q'), true, 'a superuser needs no grant');
ALTER ROLE rights_bob NOSUPERUSER;
SELECT is(may_send('bob', 'q'), false, 'a former superuser does');
SELECT sb.revoke('send', 'rights_ann', 'q');
SELECT is(may_send('ann', 'q'), true, 'revoking from a member leaves the grant to its role');
ALTER ROLE rights_team RENAME TO rights_crew;
SELECT is(grants_seen_by('crew'), 'q:rights_crew:send', 'a grant follows a rename');
CREATE FUNCTION send_for_me() RETURNS boolean SECURITY DEFINER RETURN sb.send('q', 'm') > 0;
ALTER FUNCTION send_for_me OWNER TO rights_ann;
SELECT is(run_as('bob', 'send_for_me()'), 'true', 'a security definer function lends its owner''s rights');
SELECT is(may_send('bob', 'q'), false, 'only while it runs');
CALL revoke_all();

-- PUBLIC
SELECT sb.grant('send', 'public', 'q');
SELECT is(ARRAY[may_send('bob', 'q'), may_send('bob', 'next')], '{t, f}', 'a grant to public is for everybody');
SELECT is(grants_seen_by('bob'), 'q:public:send', 'and everybody sees it');
SELECT is(ARRAY[sb.has_right('send', 'q', 'public'), sb.has_right('listen', 'q', 'public')], '{t, f}', 'has_right knows public');
SELECT sb.revoke('send', 'public', 'q');
SELECT is(may_send('bob', 'q'), false, 'it can be revoked');

-- A revoke takes back exactly what it names.
SELECT sb.grant('send, listen', 'rights_bob', 'q'), sb.grant('send', 'rights_bob', 'q'), sb.grant('send', 'rights_bob');
SELECT is(grants_seen_by('bob'), 'q:rights_bob:listen q:rights_bob:send rights_bob:send', 'a repeated grant adds nothing');
SELECT sb.revoke('send, manage', 'rights_bob', 'q');
SELECT is(grants_seen_by('bob'), 'q:rights_bob:listen rights_bob:send', 'other rights and scopes stay');
SELECT run_as('bob', $$token('q')$$) AS held \gset
SELECT sb.revoke('listen', 'rights_bob', 'q');
SELECT is(run_as('bob', format('sb.complete(%L)', :'held')), '42501', 'a lock token is no use without listen');
SELECT lives_ok(format('SELECT sb.complete(%L)', :'held'), 'but the lock stands');
CALL revoke_all();
BEGIN;
SAVEPOINT before_grant;
SELECT sb.grant('send', 'rights_bob', 'q');
SELECT may_send('bob', 'q') AS inside \gset
ROLLBACK TO before_grant;
SELECT is(ARRAY[:'inside', may_send('bob', 'q')], '{t, f}', 'a grant is undone with its savepoint');
COMMIT;

-- Entities that come and go
SELECT sb.grant('listen', 'rights_ann', 't'), sb.grant('listen', 'rights_bob', 't/subscriptions/s');
SELECT sb.drop_entity('t/subscriptions/s'), sb.create_subscription('t', 's'), sb.send('t', 'm');
SELECT is(run_as('ann', $$received('t/subscriptions/s')$$), 'm:1', 'a grant on a topic covers later subscriptions');
SELECT is(run_as('bob', $$received('t/subscriptions/s')$$), '42501', 'a new entity does not get the grants of its namesake');
SELECT is(grants_seen_by('bob'), NULL, 'which are no longer shown');
CALL revoke_all();
SELECT eventually('count(*) FROM sb.stored_grant', '0', 'and are cleared away');

-- The create right
SELECT sb.grant('create', 'rights_crew'), sb.grant('create', 'rights_bob');
SELECT is(run_as('ann', $$sb.create_topic('anns')$$), 'anns', 'create makes a topic');
SELECT is(grants_seen_by('ann'), 'anns:rights_ann:manage rights_crew:create', 'which its maker manages');
SELECT is(run_as('ann', $$sb.create_subscription('anns', 's')$$), 'anns/subscriptions/s', 'subscriptions included');
SELECT is(run_as('bob', $$sb.create_topic('anns')$$), 'SB002', 'another creator finds the name taken');
SELECT is(run_as('bob', $$sb.create_topic('anns', if_not_exists => true)$$), 'anns', 'may leave it be');
SELECT is(may_send('bob', 'anns'), false, 'and gains nothing by that');
SELECT is(run_as('ann', $$sb.grant('send', 'rights_bob', 'anns')$$), '', 'the maker grants rights on it');
SELECT sb.revoke('create', 'rights_crew');
SELECT is(ARRAY[may_send('ann', 'anns'), may_send('bob', 'anns')], '{t, t}', 'losing create loses nothing made');
SELECT sb.revoke('manage', 'rights_ann', 'anns');
SELECT is(ARRAY[may_send('ann', 'anns'), may_send('bob', 'anns')], '{f, t}', 'grants outlast the rights of their grantor');
CALL revoke_all();

-- Forwarding
SELECT sb.create_queue('source'), sb.grant('create', 'rights_ann'), sb.grant('manage', 'rights_ann', 'source'),
       sb.grant('manage', 'rights_ann', 't'), sb.grant('send, listen', 'rights_ann', 'next'),
       sb.grant('send, listen', 'rights_bob', 'source'), sb.grant('manage', 'rights_bob', 'next');
CREATE VIEW forwards AS
SELECT format(call, setting, number) AS call
FROM unnest('{forward_dead_letters_to, forward_to}'::text[]) WITH ORDINALITY s (setting, number), unnest(ARRAY[
    $$sb.alter_entity('source', %s => 'next')$$,
    $$sb.create_queue('source', %s => 'next', or_replace => true)$$,
    $$sb.create_queue('new%2$s', %1$s => 'next')$$,
    $$sb.create_subscription('t', 'new%2$s', %1$s => 'next')$$]) call;
SELECT is(run_as('ann', call), '42501', 'manage on the source is not enough: ' || call) FROM forwards;
SELECT is(run_as('bob', call), '42501', 'nor is manage on the destination: ' || call) FROM forwards;
SELECT sb.grant('manage', 'rights_ann', 'next');
SELECT matches(run_as('ann', call), '^$|source|new', 'both are: ' || call) FROM forwards;
SELECT sb.alter_entity('source', forward_to => 'next');
CALL revoke_all();
SELECT sb.grant('send', 'rights_bob', 'source'), sb.grant('manage', 'rights_ann', 'source');
SELECT is(ARRAY[may_send('bob', 'source'), may_send('bob', 'next')], '{t, f}', 'a sender needs send on the source alone');
SELECT eventually($$stored('next')$$, 'm:active', 'and the message arrives');
SELECT is(run_as('ann', $$sb.alter_entity('source', metadata => 'x')$$), '', 'other settings need nothing on the destination');
SELECT is(run_as('ann', $$sb.alter_entity('source', reset => '{forward_to}')$$), '', 'nor does ending the forward');

SELECT is(run_as('bob', $$sb.send('next', via => 'source')$$), '42501', 'via needs send on the destination');
SELECT is(run_as('bob', $$sb.send('source', via => 'next')$$), '42501', 'and on the entity passed through');
SELECT is(run_as('bob', $$sb.send_batch('source', '{m}'::text[], via => 'next')$$), '42501', 'in a batch too');
SELECT sb.grant('send', 'rights_bob', 'next');
SELECT is(run_as('bob', $$sb.send('next', via => 'source') > 0$$), 'true', 'and no more');
CALL revoke_all();

-- Making a dropped destination again resumes the forwards to it.
SELECT sb.create_queue('gone'), sb.grant('create', 'rights_bob'), sb.grant('create', 'rights_ann'),
       sb.grant('manage', 'rights_ann', 't'), sb.grant('send, listen', 'rights_bob', 't');
SELECT sb.create_queue('lost'), sb.create_subscription('t', 'a', forward_to => 'gone'),
       sb.create_subscription('t', 'b', forward_dead_letters_to => 'lost');
SELECT sb.drop_entity('gone'), sb.drop_entity('lost');
SELECT is(run_as('bob', format('sb.create_%s(%L)', kind, path)), '42501', format('a stranger cannot take %s for a %s', path, kind))
FROM unnest('{queue, topic}'::text[]) kind, unnest('{gone, GONE, lost}'::text[]) path;
SET client_min_messages = warning;
SELECT is(run_as('ann', format('sb.create_queue(%L)', path)), path, 'who manages the source can take ' || path)
FROM unnest('{gone, lost}'::text[]) path;
CALL revoke_all();

-- What a role with a right elsewhere can learn
SELECT sb.create_queue('private', metadata => 'secret'), sb.grant('manage', 'rights_bob', 'q');
SELECT sb.send('private', 'secret', message_id => 'secret', subject => 'secret'), token('private') AS held \gset
SELECT sb.create_rule('t/subscriptions/s', 'secret', filter => 'secret = 1', action => 'SET a = 1');

CREATE FUNCTION row_counts(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_array(plan,
        'strict $.** ? (@.type() == "object").keyvalue() ? (@.key like_regex "^(Actual (Rows|Loops)|Rows Removed)").value');
END
$$;

SET ROLE rights_bob;
SELECT throws_matching(format('SELECT sb.%s(%L)', name, :'held'), '^permission denied(?!.*private)',
    name || ' is refused without naming the entity')
FROM unnest('{complete, abandon, release, dead_letter, defer, renew_lock}'::text[]) name;
SELECT is(row_counts(format(query, 'secret')), row_counts(format(query, 'wrong')), 'EXPLAIN confirms no guess: ' || query)
FROM unnest(ARRAY[
    'SELECT FROM sb.messages WHERE subject = %L',
    'SELECT FROM sb.messages WHERE message_id = %L',
    'SELECT FROM sb.messages WHERE body = %L',
    'SELECT FROM sb.rules WHERE name = %L',
    $$SELECT FROM sb.rules WHERE filter = '%s = 1'$$,
    'SELECT FROM sb.entities WHERE metadata = %L']) query;
RESET ROLE;
SELECT isnt(row_counts($$SELECT FROM sb.messages WHERE subject = 'secret'$$),
            row_counts($$SELECT FROM sb.messages WHERE subject = 'wrong'$$), 'as it does for one who has the right');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
DROP FUNCTION send_for_me;
DROP ROLE rights_ann, rights_bob, rights_aloof, rights_crew;
SELECT * FROM finish();
