SELECT count(pgq.insert_event('bench', 'message', repeat('x', :body_size))) FROM generate_series(1, :batch);
