-- Ends, in any way, the transaction that the script before it has left open.
\set ending random(1, 10)
\if :ending <= 6
    COMMIT;
\elif :ending <= 8
    ROLLBACK;
\else
    PREPARE TRANSACTION 'client :client_id';
    \set pause random(0, 10)
    \sleep :pause ms
    \if :ending = 9
        COMMIT PREPARED 'client :client_id';
    \else
        ROLLBACK PREPARED 'client :client_id';
    \endif
\endif
