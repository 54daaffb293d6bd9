-- Ends every cycle.  A receive may come up short when clients race, and only
-- then is anything written, so counting costs the contenders next to nothing.
\if :completed != :expected
\set missed :expected - :completed
INSERT INTO shortfall (messages) VALUES (:missed);
\endif
