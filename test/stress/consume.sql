-- Keeps the queues short, so that receivers work right behind the senders.
\set queue random(1, 2)
\set receives random(1, 30)
\set deleting random(0, 1)
SELECT consume(:queue, :receives, :deleting = 1);
