SELECT count(pgq.insert_event('bench', 'message', repeat('x', 256))) FROM generate_series(1, :batch);
