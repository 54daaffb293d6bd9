-- Scheduling under a sequence number that was drawn beforehand, as the gateway does in a transaction.

\ir topic_helpers.psql

SELECT sb.create_queue('q'), sb.create_queue('other');
CREATE TEMP TABLE reserved AS SELECT * FROM sb._reserve_numbers('q', 3) WITH ORDINALITY r (number, ticket, n);
SELECT number AS first, ticket AS first_ticket FROM reserved WHERE n = 1 \gset
SELECT sb.send('q', 'between') AS between \gset

SELECT cmp_ok(:between::bigint, '>', (SELECT max(number) FROM reserved), 'a reserved number is not drawn again');
SELECT is(sb._send_reserved('q', :'first_ticket', 'later', scheduled_at => now() + '1 hour'), :first::bigint,
    'a message is scheduled under its reserved number');
SELECT throws_ok(format($$SELECT sb._send_reserved('q', %L, scheduled_at => now() + '1 hour')$$, :'first_ticket'),
    '23505', NULL, 'which no second one can have meanwhile');
SELECT lives_ok(format($$SELECT sb.cancel_scheduled('q', %s)$$, :first), 'and is cancelled by it');

SELECT cmp_ok((SELECT sb._send_reserved('q', ticket, 'due', scheduled_at => now() - interval '1 hour')
               FROM reserved WHERE n = 2), '>', :between::bigint, 'one that is due already gets a new number');
SELECT is(take('q'), 'between due', 'and so joins the tail');

-- Nothing keeps a ticket from being used again, and a large body is stored under a number too.
BEGIN;
SELECT sb._send_reserved('q', :'first_ticket', repeat('a', 3000), scheduled_at => now() + '1 hour');
SELECT sb.cancel_scheduled('q', :first);
SELECT sb._send_reserved('q', :'first_ticket', repeat('b', 3000), scheduled_at => now() + '1 hour');
COMMIT;
SELECT is((SELECT left(body, 3) FROM sb.peek('q')), 'bbb', 'a message has its own body, whatever has had its number');

SELECT throws_ok(format($$SELECT sb._send_reserved(%L, %L, scheduled_at => now() + '1 hour')$$, entity, ticket),
                 '22023', format('sequence number was not reserved for queue "%s"', entity), 'refused: ' || what)
FROM (VALUES ('other', :'first_ticket'::bytea, 'a ticket for another entity'),
             ('q', overlay(:'first_ticket'::bytea PLACING int8send(:between) FROM 1), 'another number'),
             ('q', substr(:'first_ticket'::bytea, 1, 8), 'a bare number'),
             ('q', '', 'an empty ticket')) bad (entity, ticket, what);
SELECT throws_ok(format($$SELECT sb._reserve_numbers('q', %s)$$, count), '22023', NULL, 'refused: a count of ' || count)
FROM unnest('{0, 10001}'::integer[]) count;

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
