# The worker does not delete an entity as idle under an open transaction that
# uses it.  "unused" gets its idle time last, so once it has gone, the worker has
# judged the others.  Their idle time is taken away before the commit.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue(name) FROM unnest(ARRAY['sent', 'received', 'unused']) name;
		PERFORM sb.create_topic('published'), sb.create_subscription('published', 's');
		PERFORM sb.send('received', 'm'), sb.send('unused', 'm');
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity(name) FROM unnest(ARRAY['sent', 'received', 'published']) name; END $$;
}

session user
step use
{
	BEGIN;
	DO $$ BEGIN PERFORM sb.send('sent', 'm'), sb.send('published', 'm') FROM sb.receive('received'); END $$;
}
step commit			{ COMMIT; }

session admin
step time_out
{
	DO $$ BEGIN
		PERFORM sb.alter_entity(name, auto_delete_on_idle => '1 s') FROM unnest(ARRAY['sent', 'received', 'published']) name;
		COMMIT;
		PERFORM sb.alter_entity('unused', auto_delete_on_idle => '1.1 s');
		COMMIT;
		WHILE EXISTS (SELECT FROM sb.entities WHERE entity = 'unused') LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
		PERFORM sb.alter_entity(name, reset => ARRAY['auto_delete_on_idle']) FROM unnest(ARRAY['sent', 'received', 'published']) name;
	END $$;
}
step stored			{ SELECT entity, body, state FROM sb.messages ORDER BY entity; }

permutation use time_out commit stored
