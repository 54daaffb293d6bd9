-- Takes short leases, and settles them in another transaction, often too late.
\set queue random(1, 2)
\set receives random(1, 8)
\set lock_ms random(10, 40)
\set action random(1, 8)

SELECT coalesce(array_agg(lock_token), '{}') AS tokens, coalesce(array_agg(body), '{}') AS ids
FROM sb.receive('q' || :queue, :receives, wait => '5 ms', lock_duration => :lock_ms * interval '1 ms') \gset

\set pause random_exponential(0, 40, 5)
\sleep :pause ms

BEGIN;
\if :action <= 4
    SELECT settle_otherwise(':tokens', :action);
\endif
\if :action >= 4 and :action <= 7
    SELECT complete(:queue, ':tokens', ':ids');
\endif
