# Of two creations of one name, the second waits and then finds it taken.

teardown { DO $$ BEGIN PERFORM sb.drop_entity('q', if_exists => true); END $$; }

session s1
setup { BEGIN; }
step create1 { SELECT sb.create_queue('q', metadata => 's1'); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
step create2 { SELECT sb.create_queue('Q', metadata => 's2'); }
step ensure2 { SELECT sb.create_queue('q', metadata => 's2', if_not_exists => true); }
step replace2 { SELECT sb.create_queue('q', metadata => 's2', or_replace => true); }
step send2 { SELECT sb.send('q', 'm') > 0 AS sent; }
step show { SELECT metadata FROM sb.entities WHERE entity = 'q'; }

permutation create1 create2 commit1 show
permutation create1 create2 rollback1 show
permutation create1 ensure2 commit1 show
permutation create1 replace2 commit1 show

# The queue exists for others from its commit on.
permutation create1 send2 commit1 send2
