# A deploy waits for a transaction that drops one of its entities, and perhaps
# makes another at that path.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q'), sb.create_topic('t'), sb.create_subscription('t', 's');
		PERFORM sb.drop_rule('t/subscriptions/s', '$Default'), sb.create_rule('t/subscriptions/s', 'large', filter => 'total > 100');
	END $$;
	CREATE FUNCTION prune(prefix text) RETURNS TABLE (entity text, change text) LANGUAGE sql AS $$
		SELECT * FROM sb.apply_topology(json_build_object('entities', json_build_array()), prefix)
	$$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('q', if_exists => true), sb.drop_entity('t', if_exists => true); END $$;
	DROP FUNCTION prune;
}

session app
setup { BEGIN; }
step new_queue { SELECT sb.drop_entity('q'), sb.create_queue('q'); }
step new_topic { SELECT sb.drop_entity('t'), sb.create_topic('t'), sb.create_subscription('t', 's'); }
step drop_subscription { SELECT sb.drop_entity('t/subscriptions/s'); }
step subscribe { SELECT sb.create_subscription('t', 's'); }
step send_q { SELECT sb.send('q', 'm') > 0 AS sent; }
step send_t { SELECT sb.send('t', 'm') > 0 AS sent; }
step commit { COMMIT; }

session deploy
step prune_queue { SELECT * FROM prune('q'); }
step prune_topic { SELECT * FROM prune('t'); }
step prune_subscription { SELECT * FROM prune('t/'); }
step alter
{
	SELECT * FROM sb.apply_topology(json_build_object('entities', json_build_array(json_build_object(
		'entity', 't/subscriptions/s', 'kind', 'subscription', 'max_delivery_count', 3,
		'rules', json_build_array(json_build_object('name', 'large', 'filter', 'total > 100'))))));
}
step messages { SELECT entity, body FROM sb.messages; }
step entities { SELECT entity FROM sb.entities ORDER BY entity; }
step rules { SELECT name, filter FROM sb.rules; }

# The new entity is pruned only if it is empty.
permutation new_queue send_q prune_queue commit messages
permutation new_topic send_t prune_topic commit messages
permutation drop_subscription subscribe send_t prune_subscription commit messages
permutation new_queue prune_queue commit entities

# A subscription that the deploy makes again has the listed rules, and no other.
permutation drop_subscription alter commit rules
