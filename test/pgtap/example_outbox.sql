-- Runs examples/outbox.sql, and checks what it claims.

\ir ../../examples/outbox.sql

SELECT no_plan();

CREATE FUNCTION take(subscription text) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(
        SELECT concat_ws(' ', subject, correlation_id, body::jsonb #>> '{old,name}', body::jsonb #>> '{new,name}')
        FROM sb.receive('changes/subscriptions/' || subscription, 100, mode => 'receive_and_delete'))
$$;

INSERT INTO customers VALUES (1, 'Ann', 'ann@example.com'), (2, 'Ben', 'ben@example.com');
SELECT results_eq(
    $$SELECT body::jsonb, content_type, properties FROM sb.peek('changes/subscriptions/search-index', 1)$$,
    $$VALUES ('{"old": null, "new": {"id": 1, "name": "Ann", "email": "ann@example.com"}}'::jsonb,
              'application/json', '{"table_name": "customers"}'::jsonb)$$,
    'a message holds the whole row, and names its table');

UPDATE customers SET name = 'Anne' WHERE id = 1;
UPDATE customers SET name = name;
DELETE FROM customers WHERE id = 2;
SELECT is(take('search-index'), '{insert 1 Ann, insert 2 Ben, update 1 Ann Anne, delete 2 Ben}',
    'each change is published in order, but not an update that changes nothing');
SELECT is(take('welcome-mail'), '{insert 1 Ann, insert 2 Ben}', 'the filter picks out new customers');

BEGIN;
INSERT INTO customers VALUES (3, 'Cy', 'cy@example.com');
ROLLBACK;
BEGIN;
INSERT INTO customers VALUES (4, 'Di', 'di@example.com');
SAVEPOINT mistake;
DELETE FROM customers;
ROLLBACK TO mistake;
COMMIT;
SELECT is(take('search-index'), '{insert 4 Di}', 'a change that is rolled back is not published');

SELECT sb.alter_entity('changes', status => 'send_disabled');
SELECT throws_ok($$INSERT INTO customers VALUES (5, 'Ed', 'ed@example.com')$$, 'SB003', NULL,
    'a change that cannot be published is refused');
SELECT sb.alter_entity('changes', status => 'active');

CREATE ROLE outbox_clerk;
GRANT INSERT ON customers TO outbox_clerk;
SET ROLE outbox_clerk;
INSERT INTO customers VALUES (6, 'Flo', 'flo@example.com');
SELECT throws_ok($$SELECT sb.send('changes', 'made up')$$, '42501', NULL, 'a writer has no right on the topic');
CREATE TEMP TABLE own (id int);
SELECT throws_ok(
    $$CREATE TRIGGER own AFTER INSERT ON own FOR EACH ROW EXECUTE FUNCTION publish_change('changes', 'id')$$,
    '42501', NULL, 'nor the use of the trigger function');
RESET ROLE;
SELECT is(take('search-index'), '{insert 6 Flo}', 'yet its changes are published');
DROP OWNED BY outbox_clerk;
DROP ROLE outbox_clerk;

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
