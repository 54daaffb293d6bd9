-- Pruning what a document does not list.

\ir include/topology.psql

SELECT count(sb.create_queue(name)) FROM unnest('{a_b/kept, a_b/old, axb/other, z}'::text[]) name \g /dev/null
SELECT sb.create_topic(name), sb.create_subscription(name, 'one'), sb.create_subscription(name, 'two')
FROM unnest('{a_b/news, a_b/gone}'::text[]) name \g /dev/null
\set listed '{"entity": "a_b/kept", "kind": "queue"}, {"entity": "a_b/news/subscriptions/one", "kind": "subscription"}'

SELECT is(applied(listing(:'listed')), '', 'without a prefix nothing is pruned');
SELECT is(applied(listing(:'listed'), '/A_b/'),
    'a_b/gone dropped; a_b/gone/subscriptions/one dropped; a_b/gone/subscriptions/two dropped; '
    'a_b/news/subscriptions/two dropped; a_b/old dropped', 'the unlisted entities under a prefix are');
SELECT is(paths(), 'a_b/kept a_b/news a_b/news/subscriptions/one axb/other z',
    'the prefix has no wildcards, and a listed subscription keeps its topic');
SELECT is(applied(listing(:'listed'), 'a_b/'), '', 'the second time there is nothing to do');

SELECT throws_ok(format($$SELECT applied(%L, '')$$, listing('{"entity": "new", "kind": "queue", "' || setting || '": "z"}')),
    '22023', '$.entities[0]: "new" forwards to "z", which would be pruned', 'a listed ' || setting || ' keeps its destination')
FROM unnest('{forward_to, forward_dead_letters_to}'::text[]) setting;
SELECT applied(listing(''), '') \g /dev/null
SELECT is(paths(), '', 'the empty prefix is the whole namespace');

-- Makes an entity hold one message, tries to prune it, and undoes both.
CREATE FUNCTION outcome(fill text, dry_run boolean) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT ' || fill;
    PERFORM applied(listing('{"entity": "full", "kind": "queue", "status": "disabled"}'), '', dry_run);
    RAISE 'pruned';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

SELECT sb.create_queue('q'), sb.create_queue('full', status => 'disabled'), sb.create_topic('t'), sb.create_subscription('t', 's') \g /dev/null
SELECT is(outcome(fill, dry_run), format('SB010 cannot prune %s because it holds messages', holder), format('%s, with dry_run %s', state, dry_run))
FROM (VALUES ('active', 'queue "q"', $$sb.send('q')$$),
             ('scheduled', 'queue "q"', $$sb.send('q', delay => '1h')$$),
             ('locked', 'queue "q"', $$sb.send('q'); SELECT sb.receive('q')$$),
             ('retrying', 'queue "q"', $$sb.send('q'); SELECT sb.abandon(lock_token, delay => '1h') FROM sb.receive('q')$$),
             ('deferred', 'queue "q"', $$sb.send('q'); SELECT sb.defer(lock_token) FROM sb.receive('q')$$),
             ('dead-lettered', 'queue "q"', $$sb.send('q'); SELECT sb.dead_letter(lock_token) FROM sb.receive('q')$$),
             ('transfer dead-lettered', 'queue "q"', $$sb.send('full', via => 'q')$$),
             ('scheduled in a topic', 'topic "t"', $$sb.send('t', delay => '1h')$$),
             ('in a subscription', 'subscription "t/subscriptions/s"', $$sb.send('t')$$)) cases (state, holder, fill),
     unnest('{false, true}'::boolean[]) dry_run;
SELECT is(outcome($$sb.send('q'); SELECT sb.complete(lock_token) FROM sb.receive('q')$$, false), 'P0001 pruned',
    'a completed message is no obstacle');

SELECT is(outcome(format($$sb.alter_entity(%L, retain => '1 h'); SELECT %s$$, path, fill), false),
          format('SB010 cannot prune %s "%s" because it holds history', kind, path), 'unless it is retained: ' || fill)
FROM (VALUES ('queue', 'q', $$sb.send('q'); SELECT sb.purge('q')$$),
             ('queue', 'q', $$sb.send('q'); SELECT sb.dead_letter(lock_token) FROM sb.receive('q'); SELECT sb.purge('q/$deadletterqueue')$$),
             ('topic', 't', $$sb.send('t'); SELECT sb.purge('t/subscriptions/s')$$)) cases (kind, path, fill);
SELECT is(outcome($$sb.alter_entity('q', retain => '1 h'); SELECT sb.send('q'); SELECT sb.purge('q');
                    SELECT sb.alter_entity('q', reset => '{retain}')$$, false), 'P0001 pruned', 'and that is still wanted');

-- The check at the commit is only for what stays dropped.
BEGIN;
SELECT applied(listing(''), 'q', dry_run => true) \g /dev/null
SAVEPOINT before_pruning;
SELECT applied(listing(''), 'q') \g /dev/null
ROLLBACK TO before_pruning;
SELECT sb.send('q', 'kept') \g /dev/null
COMMIT;
SELECT is((SELECT body FROM sb.peek('q')), 'kept', 'a prune that was undone does not fail the commit');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
