-- What goes on beside the traffic.
\set chore random(1, 4)
\if :chore = 1
    VACUUM (SKIP_LOCKED) sb.stored_message;
\elif :chore = 2
    CALL sb.wait('{q1, q2}', '10 ms');
\else
    SELECT sb.audit();
\endif
