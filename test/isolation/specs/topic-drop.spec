# Subscriptions and rules made while their topic is being dropped leave no orphan.

setup
{
	DO $$ BEGIN PERFORM sb.create_topic('t'), sb.create_subscription('t', 'old', filter => 'n = 1'); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t', if_exists => true); END $$;
}

session creator
setup				{ BEGIN; }
step subscribe		{ SELECT sb.create_subscription('t', 'new'); }
step add_rule		{ SELECT sb.create_rule('t/subscriptions/old', 'r', filter => 'n = 2'); }
step c_commit		{ COMMIT; }

session dropper
setup				{ BEGIN; }
step snapshot		{ SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.entities; }
step drop_topic		{ SELECT sb.drop_entity('t'); }
step drop_old		{ SELECT sb.drop_entity('t/subscriptions/old'); }
step d_commit		{ COMMIT; }
step d_rollback		{ ROLLBACK; }

# The tables, because the views would hide an orphaned rule.
session observer
step stored			{ SELECT count(*) AS entities, (SELECT count(*) FROM sb.stored_rule) AS rules, sb.audit() FROM sb.stored_entity; }

permutation subscribe drop_topic c_commit d_commit stored
permutation drop_topic subscribe d_commit c_commit stored
permutation drop_topic subscribe d_rollback c_commit stored
permutation snapshot subscribe c_commit drop_topic d_commit stored
permutation add_rule drop_old c_commit d_commit stored
permutation drop_old add_rule d_commit c_commit stored
