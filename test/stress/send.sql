-- Sends and commits at once.  One send in five is scheduled.
\set queue random(1, 2)
\set sends random(1, 4)
\set delay_ms greatest(0, random(-200, 50))
SELECT send(:queue, :sends, :delay_ms);
