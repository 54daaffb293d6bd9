-- Sends and consumes in one transaction, which ends late and in any way.
\set queue random(1, 2)
\set sends random(0, 4)
\set receives random(1, 8)
\set deleting random(0, 1)
\set shape random(1, 8)

\if :shape = 1
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    SELECT 'the snapshot grows old';
    \set pause random(1, 40)
    \sleep :pause ms
\else
    BEGIN;
\endif

SELECT send(:queue, :sends);

\if :shape <= 3
    SAVEPOINT outer_work;
    SELECT consume(:queue, :receives, :deleting = 0);
    SAVEPOINT inner_work;
    SELECT send(:queue, 2), consume(:queue, 2, :deleting = 1);
    \set undo random(1, 3)
    \if :undo = 1
        ROLLBACK TO inner_work;
    \elif :undo = 2
        RELEASE inner_work;
        ROLLBACK TO outer_work;
    \endif
\endif

\if :shape <= 6
    SELECT consume(:queue, :receives, :deleting = 1);
\endif

\set pause random_exponential(0, 30, 6)
\sleep :pause ms
