-- Publishes in a transaction that may be slow, and may undo a part of its work.
\set sends random(1, 4)
\set shape random(1, 6)

BEGIN;
SELECT publish(:client_id, :sends);

\if :shape <= 3
    \set pause random_exponential(0, 60, 4)
    \sleep :pause ms
    SAVEPOINT more;
    SELECT publish(:client_id, :sends);
    \if :shape = 1
        ROLLBACK TO more;
        SELECT publish(:client_id, 1);
    \endif
\endif
