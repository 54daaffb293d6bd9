-- Makes new references to content whose old ones are going, and subscribes beside open sends.
\set chore random(1, 4)

BEGIN;
\if :chore = 1
    SELECT sb.replay('brief', now() - interval '30 ms', destination => 'replayed');
\elif :chore = 2
    SELECT sb.replay('brief/subscriptions/changed', now() - interval '1 h', destination => 'replayed');
\elif :chore = 3
    SELECT sb.move('brief/subscriptions/moving', 'moved', max_messages => 50);
\else
    SELECT join_late(:spacing);
\endif
