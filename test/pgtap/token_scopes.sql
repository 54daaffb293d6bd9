-- What the scope of an access token covers.
\ir include/queue.psql
\ir include/token.psql
SELECT no_plan();

SELECT count(sb.create_queue(name, lock_duration => '1h')) AS made FROM unnest('{q, q2, q/inner, other}'::text[]) name \gset
SELECT sb.create_queue('sessions', requires_session => true) AS a, sb.create_topic('t') AS b,
       sb.create_subscription('t', 's') AS c, sb.create_subscription('t', 's2') AS d,
       sb.create_rule('t/subscriptions/s', 'Big', filter => 'a = 1', action => 'SET b = 1') AS e \gset
CALL fill('q', 'dead locked active');
SELECT sb.dead_letter(token('q')) AS done \gset
SELECT token('q') AS main_lock, token('q/$deadletterqueue') AS dead_lock \gset
SELECT session_token FROM sb.accept_session('sessions', 'a', lock_duration => '1h') \gset
SELECT sb.grant('send', 'public', 'other') AS granted \gset
INSERT INTO secrets VALUES ('root', sb.create_access_key('root', current_user));

SELECT is((sb.use_access_token(signed('root', escaped(url)))).scope, scope, format('the scope of %s is "%s"', url, scope))
FROM (VALUES ('sb://host:5672/Orders', 'orders'),
             ('amqps://host/a/b/', 'a/b'),
             ('sb://host//q//', 'q'),
             ('sb://[::1]:5672/q/$Management/', 'q/$management'),
             ('sb://host/$management', '$management'),
             ('http://host:80/t/subscriptions/?api-version=2024-05&$skip=1', 't/subscriptions'),
             ('https://host/$Resources/Topics?&%24top=10&enrich=false', '$resources/topics'),
             ('host:5672/q', 'q'),
             ('http://My_Host.example-1.com/a%2Fb/%24%44efault', 'a/b/$default'),
             ('http://host/%2F', '/'),
             ('http://host/%2F%2F$management', '//$management'),
             ('http://host/%3Fa', '?a'),
             ('http://host/%252F', '%2f'),
             ('[::FFFF:127.0.0.1]', ''),
             ('host:1/q://r/s', 'q://r/s'),
             ('sb://host/a..b/.c', 'a..b/.c'),
             ('https://host', ''),
             ('localhost/q', 'q'),
             ('Shop.servicebus.windows.net', ''),
             ('shop.servicebus.windows.net/q', 'q'),
             ('Orders', 'orders'),
             ('orders/', 'orders'),
             ('orders.eu', 'orders.eu'),
             ('10.0.0.1', '10.0.0.1'),
             ('orders/eu', 'orders/eu'),
             ('t/Subscriptions/s', 't/subscriptions/s'),
             ('orders?api-version=2024-05', 'orders'),
             ('/q', 'q'),
             ('sb://host/', ''),
             ('host:5672', '')) cases (url, scope);

SELECT is(under(signed('root', escaped(url)), '1'), '28000', format('%s has no scope, rather than the widest', url))
FROM unnest(ARRAY[escaped('sb://host/q'), 'sb://host%2Fq', 'sb://host:5672q', 'sb://host\q', 'sb://host#q', 'sb://host;EntityPath=q',
                  'sb:q', 'sb://[::1]q', 'sb://[::1', 'sb://host/q%', 'sb://host/%00q',
                  'orders:', 'orders:eu', '//orders', 'sb://', 'sb:///q', '?q', ' ',
                  'sb://orders@host', 'sb://name:key@host/q', 'orders@host:5672',
                  'sb://host/#q', 'sb://host/q#eu', 'sb://host/q?api-version=1#eu',
                  'sb://host?a=/b', 'sb://host/?EntityPath=q', 'sb://host/?api-version=1', 'sb://host/q?session=a',
                  'sb://host/q?api-version=1&session=a',
                  'sb://host/q/..', 'sb://host/q/../other', 'sb://host/q/%2E%2E', 'sb://host/./q', '.', '..']) url;

-- Each call, with all the scopes that allow it
CREATE TABLE trials (query text, allowed text[]);
INSERT INTO trials VALUES
    ($$sb.send('q')$$, '{q}'),
    ($$sb.send('q2')$$, '{q2}'),
    ($$sb.send('q/inner')$$, '{q}'),
    ($$sb.send('q', via => 'q2')$$, '{}'),
    ($$sb.send('t')$$, '{t}'),
    ($$sb.receive('q')$$, '{q}'),
    ($$sb.receive('q/$deadletterqueue')$$, '{q, q/$deadletterqueue}'),
    ($$sb.peek('q/$transfer/$deadletterqueue')$$, '{q}'),
    ($$sb.listen('q/$deadletterqueue')$$, '{q, q/$deadletterqueue}'),
    ($$sb.unlisten('q/$deadletterqueue')$$, '{q, q/$deadletterqueue}'),
    ($$sb.receive('t/subscriptions/s')$$, '{t, t/subscriptions, t/subscriptions/s}'),
    (format('sb.complete(%L)', :'main_lock'), '{q}'),
    (format('sb.complete_batch(ARRAY[%L::uuid])', :'main_lock'), '{q}'),
    (format('sb.complete_batch(ARRAY[%L::uuid, %L])', :'dead_lock', :'main_lock'), '{q}'),
    (format('sb.complete(%L)', :'dead_lock'), '{q, q/$deadletterqueue}'),
    (format('sb.renew_lock(%L)', :'dead_lock'), '{q, q/$deadletterqueue}'),
    (format('sb.renew_session(%L)', :'session_token'), '{sessions}'),
    ($$sb.accept_session('sessions', 'b')$$, '{sessions}'),
    ($$sb.purge('q/$deadletterqueue')$$, '{q, q/$deadletterqueue}'),
    ($$sb.redrive('q/$deadletterqueue')$$, '{q}'),
    ($$sb.create_queue('New')$$, '{new}'),
    ($$sb.create_topic('new')$$, '{new}'),
    ($$sb.create_queue('q', if_not_exists => true)$$, '{q}'),
    ($$sb.create_queue('q', or_replace => true)$$, '{q}'),
    ($$sb.create_queue('new', forward_to => 'q')$$, '{}'),
    ($$sb.alter_entity('q', metadata => 'x')$$, '{q}'),
    ($$sb.drop_entity('q')$$, '{q}'),
    ($$sb.drop_entity('t')$$, '{t}'),
    ($$sb.create_subscription('t', 'New')$$, '{t, t/subscriptions, t/subscriptions/new}'),
    ($$sb.create_subscription('t', 's', or_replace => true)$$, '{t, t/subscriptions, t/subscriptions/s}'),
    ($$sb.alter_entity('t/subscriptions/s', metadata => 'x')$$, '{t, t/subscriptions, t/subscriptions/s}'),
    ($$sb.drop_entity('t/subscriptions/s2')$$, '{t, t/subscriptions}'),
    ($$sb.create_rule('t/subscriptions/s', 'new')$$, '{t, t/subscriptions, t/subscriptions/s, t/subscriptions/s/rules}'),
    ($$sb.drop_rule('t/subscriptions/s', 'BIG')$$,
     '{t, t/subscriptions, t/subscriptions/s, t/subscriptions/s/rules, t/subscriptions/s/rules/big}'),
    ($$sb.drop_rule('t/subscriptions/s2', '$Default')$$, '{t, t/subscriptions}'),
    ($$sb.health()$$, '{}'),
    ($$sb.audit()$$, '{}');

SELECT set_eq(format($$SELECT scope FROM unnest(%L::text[]) scope WHERE under(token_for('root', scope), %L) <> '42501'$$,
                     '{"", q, q2, q/$deadletterqueue, sessions, new, t, t/subscriptions, t/subscriptions/s, t/subscriptions/new,
                       t/subscriptions/s/rules, t/subscriptions/s/rules/big, $resources/queues, $resources/topics}', query),
              allowed || ''::text, 'the scopes for ' || query)
FROM trials;
SELECT is_empty($$SELECT query FROM trials WHERE under(token_for('root', ''), query) ~ '^[0-9S][0-9AB]\w{3}$'$$, 'all those calls are valid');

-- A token for $management covers what requests to that address act on, and nothing else below it
SELECT is(under(token_for('root', path || '/$management'), query), outcome,
          format('for %s/$management: %s', path, query))
FROM (VALUES ('q', $$count(*) FROM sb.peek('q', 1)$$, '1'),
             ('q', $$sb.send('q/inner')$$, '42501'),
             ('q', $$sb.peek('q/$deadletterqueue')$$, '42501'),
             ('q', $$string_agg(entity, ' ') FROM sb.entities$$, 'q'),
             ('q/$deadletterqueue', $$string_agg(body, ' ') FROM sb.messages$$, 'dead'),
             ('q/$deadletterqueue', $$sb.peek('q')$$, '42501'),
             ('t', $$sb.peek('t/subscriptions/s')$$, '42501'),
             ('t/subscriptions/s', $$count(*) FROM sb.rules$$, '2'),
             ('t/subscriptions/s', $$sb.drop_rule('t/subscriptions/s', 'Big') IS NULL$$, 'false'),
             ('', $$sb.peek('q')$$, '42501')) cases (path, query, outcome);

-- A token for the URL of a request for messages covers messaging on their entity, and no more
SELECT sb.create_queue('q2/messages') AS made \gset
SELECT is(under(signed('root', escaped(url)), format('sb.has_right(%L, %L)', right_name, entity)), holds::text,
          format('for %s, %s on %s is %s', url, right_name, entity, holds::text))
FROM (VALUES ('https://host/q/messages', 'send', 'q', true),
             ('http://host/Q/Messages?timeout=60', 'listen', 'q', true),
             ('https://host/q/messages', 'manage', 'q', false),
             ('https://host/q/messages', 'listen', 'q/$deadletterqueue', false),
             ('https://host/q/messages', 'send', 'q/inner', false),
             ('https://host/q/messages/head', 'listen', 'q', true),
             ('https://host/q/messages/head', 'send', 'q', false),
             ('https://host/q/messages/7/a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'listen', 'q', true),
             ('https://host/q/messages/7/a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'send', 'q', false),
             ('https://host/q/messages/other', 'listen', 'q', false),
             ('https://host/q/$deadletterqueue/messages/head', 'listen', 'q/$deadletterqueue', true),
             ('https://host/q/$deadletterqueue/messages/head', 'listen', 'q', false),
             ('https://host/t/messages', 'listen', 't/subscriptions/s', false),
             ('https://host/%2Fmessages', 'send', NULL, false),
             ('sb://host/q/messages', 'send', 'q', false),
             ('https://host/q2/messages', 'send', 'q2', false),
             ('https://host/q2/messages', 'manage', 'q2/messages', true)) cases (url, right_name, entity, holds);
SELECT is(under(signed('root', escaped('https://host/q/messages')), $$sb.purge('q')$$), '42501', 'it cannot purge');
SELECT is(under(signed('root', escaped('https://host/q/messages/head')), $$sb.send('q')$$), '42501', 'nor can a receiver''s send');
SELECT sb.drop_entity('q2/messages') AS dropped \gset

SELECT is(under(token_for('root', scope), format($$string_agg(DISTINCT %s, ' ') FROM sb.%s$$, what, view)), shown,
          format('under "%s", sb.%s shows "%s"', scope, view, shown))
FROM (VALUES ('q', 'entities', 'entity', 'q q/inner'),
             ('q/$deadletterqueue', 'entities', 'entity', ''),
             ('$Resources/Queues', 'entities', 'entity', 'other q q/inner q2 sessions'),
             ('$Resources/Queues', 'stats', 'entity', 'other q q/inner q2 sessions'),
             ('$Resources/Queues', 'messages', 'body', ''),
             ('$Resources/Queues', 'grants', 'entity', ''),
             ('$Resources/Topics', 'entities', 'entity', 't t/subscriptions/s t/subscriptions/s2'),
             ('$Resources/Topics', 'rules', 'name', ''),
             ('t/Subscriptions/', 'entities', 'entity', 't/subscriptions/s t/subscriptions/s2'),
             ('t/subscriptions/s', 'stats', 'entity', 't/subscriptions/s'),
             ('t/subscriptions/s/Rules/', 'rules', 'name', '$Default Big'),
             ('t/subscriptions/s/Rules/', 'entities', 'entity', ''),
             ('t/subscriptions/s/Rules/Big', 'rules', 'name', 'Big'),
             ('q', 'messages', 'body', 'active dead locked'),
             ('q/$deadletterqueue', 'messages', 'body', 'dead'),
             ('q2', 'messages', 'body', ''),
             ('sessions', 'sessions', 'session_id', 'a'),
             ('sessions/$deadletterqueue', 'sessions', 'session_id', ''),
             ('other', 'grants', 'entity', 'other'),
             ('', 'access_keys', 'name', '')) cases (scope, view, what, shown);

SELECT is(under(token_for('root', 'q/$deadletterqueue'),
                $$ARRAY[sb.has_right('listen', 'q/$deadletterqueue'), sb.has_right('listen', 'q'), sb.has_right('create', NULL)]$$),
          '{t,f,f}', 'sb.has_right keeps to the scope');
SELECT is(under(token_for('root', 'q'), $$sb.has_right('create', NULL, ignore_scope => true)$$), 'true', 'unless told not to');

SELECT sb.create_queue('gone') AS a, sb.create_queue('source', forward_to => 'gone') AS b, sb.drop_entity('gone') AS c \gset
SET client_min_messages = warning;
SELECT is(under(token_for('root', 'gone'), $$sb.create_queue('gone')$$), 'gone', 'a forward resumes with its source out of scope');
RESET client_min_messages;

-- Nothing is tied to the connection on a token's behalf
SELECT sb.create_subscription('t', 'unshared', shared => false) AS a, sb.create_subscription('t', 'brief', durable => false) AS b \gset
SELECT is(under(token_for('root', ''), call), 'SB010', call)
FROM unnest(ARRAY[$$sb.create_queue(temporary => true)$$,
                  $$sb.create_subscription('t', 'new', durable => false)$$,
                  $$count(*) FROM sb.receive('t/subscriptions/unshared')$$,
                  $$count(*) FROM sb.receive_deferred('t/subscriptions/brief', '{}')$$]) call;

-- Outside the scope, what is missing looks like what is there.
SELECT is(under(token_for('root', 'q'), format(call, 'missing')), '42501', call)
FROM unnest(ARRAY['sb.send(%L)', 'sb.drop_entity(%L, if_exists => true)', 'sb.create_queue(%L)']) call;

-- Further tokens
SELECT is(under(token_for('root', 'new'), $$sb.create_queue('new', forward_to => 'q')$$, ARRAY[NULL, token_for('root', 'q')]),
          'new', 'a second token covers the destination of a forward');
SELECT is(under(token_for('root', 'new'), $$sb.send('q2')$$, ARRAY[token_for('root', 'q')]), '42501', 'and nothing else');
SELECT is(under(signed('root', escaped('https://bus.example.com/new')), $$sb.send('q') > 0$$,
                ARRAY[signed('root', name)]),
          outcome, format('beside a token for a URL at bus.example.com, one for "%s" gives %s', name, outcome))
FROM (VALUES ('Bus.example.com', 'true'), ('q', 'true'),
             ('q2', '42501'), ('example.com', '42501')) cases (name, outcome);
SELECT is(under(signed('root', 'q2'), $$sb.send('q')$$, ARRAY[signed('root', 'q2')]), '42501',
          'a bare name does not become a host by being given twice');
SELECT sb.create_queue('orders') \gset
SELECT is(under(signed('root', escaped('sb://orders/x')), $$sb.send('q')$$, ARRAY[signed('root', 'orders')]), '42501',
          'nor does the name of an entity, by being that of the host too');
SELECT results_eq($$SELECT * FROM sb.use_access_token(token_for('root', 'q'), ARRAY[signed('root', 'host', '4000000000')])$$,
                  $$VALUES ('q', to_timestamp(4000000000))$$, 'the result is the first scope and the earliest expiry');

SELECT * FROM finish();
