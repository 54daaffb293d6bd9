# Pruning is refused for a message that the deploy's snapshot does not show.

setup { DO $$ BEGIN PERFORM sb.create_topic('t'), sb.create_subscription('t', 's'); END $$; }
teardown { DO $$ BEGIN PERFORM sb.drop_entity('t', if_exists => true); END $$; }

session deploy
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.entities; }
step prune { SELECT * FROM sb.apply_topology(json_build_object('entities', json_build_array()), ''); }
step commit { COMMIT; }
step prepare { PREPARE TRANSACTION 'deploy'; }

session app
step begin_app { BEGIN; }
step send { SELECT sb.send('t', 'm') > 0 AS sent; }
step take { SELECT body FROM sb.receive('t/subscriptions/s', mode => 'receive_and_delete'); }
step subscribe { SELECT sb.create_subscription('t', 'new'), sb.drop_rule('t/subscriptions/s', '$Default'); }
step commit_app { COMMIT; }
step rollback_app { ROLLBACK; }
step show { SELECT entity, body FROM sb.messages; }

# One that was sent since the snapshot, or is not yet committed
permutation send prune commit show
permutation begin_app send prune commit commit_app show

# One whose receiver may yet roll back
permutation send begin_app take prune commit rollback_app show

# One that arrives while the deploy's transaction is open
permutation prune send commit show
permutation prune begin_app send prepare commit_app show

# One in a subscription that the deploy had not seen
permutation begin_app subscribe prune send commit_app commit show
