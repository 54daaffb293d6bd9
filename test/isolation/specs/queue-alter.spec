# Altering or dropping a queue neither waits for a send nor holds one up.
# A send that races with either counts as coming first.

setup { DO $$ BEGIN PERFORM sb.create_queue('q'); END $$; }
teardown { DO $$ BEGIN PERFORM sb.drop_entity('q', if_exists => true); END $$; }

session admin
step begin_admin { BEGIN; }
step disable { SELECT sb.alter_entity('q', status => 'send_disabled'); }
step drop { SELECT sb.drop_entity('q'); }
step create { SELECT sb.create_queue('q'); }
step commit_admin { COMMIT; }
step rollback_admin { ROLLBACK; }
step receive { SELECT body FROM sb.receive('q', 10); }

session app
step begin { BEGIN; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step send { SELECT sb.send('q', 'm') > 0 AS sent; }
step annotate { SELECT sb.alter_entity('q', metadata => 'noted'); }
step show { SELECT status, metadata FROM sb.entities WHERE entity = 'q'; }
step commit { COMMIT; }

permutation begin send disable commit send receive
permutation begin_admin disable send commit_admin send receive
permutation begin_admin disable rollback_admin send receive
permutation begin_admin drop send commit_admin send
permutation begin_admin drop send rollback_admin receive

# An open transaction sees the change, whatever its snapshot.
permutation begin_repeatable send disable send commit

# A new queue of the same name does not get the old one's message.
permutation begin send drop create commit receive send receive

# Two changes take turns, and neither is lost.
permutation begin_admin disable annotate commit_admin show
permutation begin_admin drop annotate commit_admin show
