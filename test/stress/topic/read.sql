-- Reads right behind the senders, perhaps under an old snapshot or beside sends of its own.
\set receives random(1, 40)
\set shape random(1, 8)

\if :shape = 1
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    SELECT 'the snapshot grows old';
    \set pause random(1, 20)
    \sleep :pause ms
\else
    BEGIN;
\endif

\if :shape = 2
    SELECT publish(:client_id, 1);
\elif :shape = 3
    SAVEPOINT undone;
    SELECT consume_any(:receives);
    ROLLBACK TO undone;
\endif

SELECT consume_any(:receives), consume_any(1), consume_any(:receives);
