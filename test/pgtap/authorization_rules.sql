-- Authorization rules as SQL sees them.  The gateway's tests have the rest.
\ir include/token.psql
SELECT no_plan();

CREATE ROLE rules_issuer IN ROLE pg_monitor;
SELECT sb.create_topic('t') AS a, sb.create_subscription('t', 's') AS b, sb.create_queue('t/below') AS c,
       sb.grant('manage', 'rules_issuer') AS d \gset
INSERT INTO secrets VALUES ('issuer', sb.create_access_key('issuer', 'rules_issuer'));

CREATE FUNCTION setting(rules text, entity text DEFAULT 't') RETURNS text
RETURN format('sb.set_authorization_rules(%L, %L)', entity, rules);

SELECT is(under(token_for('issuer', 't'), setting(rules)), '22023', rules)
FROM unnest(ARRAY['{}', '1', '[1]', '[[]]', '[{"name": "k"}]', '[{"name": 1, "rights": "send"}]',
                  '[{"name": "k", "rights": ""}]', '[{"name": "k", "rights": "create"}]',
                  '[{"name": "k", "rights": "send", "primary_key": "00"}]',
                  format('[{"name": "k", "rights": "send", "primary_key": "%s"}]', repeat('00', 60))]) rules;

\set one '[{"name": "k", "rights": "send"}]'
SELECT is(under(token_for('issuer', 't'), setting(:'one', 't/subscriptions/s')), 'SB010', 'a subscription has none');
SELECT is(under(token_for('issuer', 't/$management'), setting(:'one')), '42501', 'a rule is no wider than its token');
SELECT throws_ok('SELECT ' || setting(:'one'), '42501', NULL, 'and is not made without one');

-- The caller cannot name another issuer.
BEGIN;
SELECT FROM sb.use_access_token(token_for('issuer', 't'));
SELECT sb.set_authorization_rules('t', '[{"name": "k", "rights": "send", "access_key": "other", "fingerprint": "0"}]');
INSERT INTO secrets VALUES ('k', sb.authorization_rules('t') -> 0 ->> 'secondary_key');
SELECT isnt(sb.new_key_mask('t'), sb.new_key_mask('t'), 'no mask comes twice');
COMMIT;
SELECT is(sb.authorization_rules('t'), '[{"name": "k", "rights": "send", "access_key": "issuer"}]', 'SQL sees no key');
SELECT is(under(token_for('issuer', 't/$management'), $$sb.authorization_rules('t') -> 0 ? 'primary_key'$$), 'false',
          'nor does a narrower token');

SELECT is(under(token_for('k', 't'), query), outcome, query)
FROM (VALUES ($$sb.send('t') > 0$$, 'true'),
             ($$sb.send('t/below')$$, '42501'),
             ($$sb.peek('t/subscriptions/s')$$, '42501'),
             ($$sb.create_rule('t/subscriptions/s', 'r')$$, '42501'),
             ($$sb.create_queue('t/new')$$, '42501'),
             ($$sb.new_key_mask('t')$$, '42501'),
             ($$count(*) FROM sb.health()$$, '42501'),
             ($$sb.authorization_rules('t') IS NULL$$, 'true'),
             ($$count(*) FROM sb.entities$$, '0'),
             ($$count(*) FROM sb.stats$$, '0'),
             ($$count(*) FROM sb.rules$$, '0')) cases (query, outcome);

-- A rule's key can sign for any path, but that must tell its holder nothing.
SELECT sb.create_queue('tt') AS a, sb.grant('send', 'rules_issuer', 't') AS b, sb.grant('listen', 'public', 't') AS c,
       sb.grant('send', 'rules_issuer', 't/below') AS d \gset
SELECT is(under(token_for('k', 't'), query, ARRAY[token_for('k', further)]), outcome, further || ': ' || query)
FROM (VALUES ('t', $$count(*) FROM sb.grants$$, '0'),
             ('', $$count(*) FROM sb.grants$$, '0'),
             ('', $$sb.send('t') > 0$$, 'true'),
             ('', $$sb.send('tt')$$, '42501'),
             ('', $$sb.send('missing')$$, '42501'),
             ('t2', $$sb.send('t2')$$, '42501')) cases (further, query, outcome);

-- Nor must it tell which paths below its entity exist.
CREATE FUNCTION error_under(token text, query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sb.use_access_token(token);
    EXECUTE 'SELECT ' || query;
    PERFORM sb.use_access_token(NULL);
    RETURN 'none';
EXCEPTION WHEN OTHERS THEN
    PERFORM sb.use_access_token(NULL);
    RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;
SELECT is(error_under(token_for('k', 't'), format(query, path)), format('42501 permission denied for "%s"', path), format(query, path))
FROM unnest('{t/below, t/missing, t/subscriptions/s, t/subscriptions/missing}'::text[]) path,
     unnest('{sb.send(%L), sb.peek(%L), sb._prune_entity(%L), sb.max_message_bytes(%L), "sb.drop_entity(%L, true)"}'::text[]) query;

SELECT is(under(token_for('k', 't/subscriptions/s'), $$sb.send('t') > 0$$, ARRAY[token_for('k', 't')]), 'true',
          'a further scope within its entity counts');

BEGIN;
SELECT FROM sb.use_access_token(token_for('issuer', 't'));
SELECT sb.set_authorization_rules('t', sb.authorization_rules('t') #- '{0,primary_key}' #- '{0,secondary_key}'
                                       || '{"name": "m", "rights": "manage"}');
INSERT INTO secrets VALUES ('m', sb.authorization_rules('t') -> 1 ->> 'primary_key');
COMMIT;
SELECT is(under(token_for('m', 't'), $$array_agg(entity || ' ' || role ORDER BY role) FROM sb.grants$$,
                ARRAY[token_for('m', '')]),
          '{"t public","t rules_issuer"}', 'a rule that manages sees the grants on its entity alone');
SELECT sb.revoke('send', 'rules_issuer', 't'), sb.revoke('send', 'rules_issuer', 't/below');

SELECT sb.create_topic('t', or_replace => true), sb.set_authorization_rules('t', sb.authorization_rules('t'));
SELECT is(under(token_for('k', 't'), 'true'), 'true', 'a rule outlasts a deploy, and being set as it is shown');
SELECT sb.set_authorization_rules('t', '[]');
SELECT is(under(token_for('k', 't'), 'true'), '28000', 'SQL can remove it');

SELECT throws_ok(format('SELECT sb.set_azure_options(%L, %L)', 't', options), '22023', NULL, 'options are a small object')
FROM unnest(ARRAY['[]', jsonb_build_object('a', repeat('a', 8192))]) options;

SELECT sb.drop_access_key('issuer'), sb.revoke('manage', 'rules_issuer');
DROP ROLE rules_issuer;
SELECT * FROM finish();
