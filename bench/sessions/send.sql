SELECT sb.send('bench', repeat('x', 256), session_id => gen_random_uuid()::text);
