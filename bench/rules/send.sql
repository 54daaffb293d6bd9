\set customer random(1, :rules)
SELECT sb.send('bench', repeat('x', 256), message_id => gen_random_uuid()::text,
               properties => jsonb_build_object('customer', :customer::int));
