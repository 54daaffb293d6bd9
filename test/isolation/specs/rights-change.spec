# A change of rights applies to the next call on every connection once it has
# committed, whatever that connection's snapshot.

setup
{
	CREATE ROLE regress_sbmsg_team;
	CREATE ROLE regress_sbmsg_app IN ROLE regress_sbmsg_team;
	DO $$ BEGIN PERFORM sb.create_queue('q'), sb.send('q', 'm'), sb.grant('send, listen', 'regress_sbmsg_team', 'q'); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('q', if_exists => true); END $$;
	DROP ROLE regress_sbmsg_app, regress_sbmsg_team;
}

session admin
step begin_admin { BEGIN; }
step revoke { SELECT sb.revoke('send, listen', 'regress_sbmsg_team', 'q'); }
step revoke_send { SELECT sb.revoke('send', 'regress_sbmsg_team', 'q'); }
step expel { REVOKE regress_sbmsg_team FROM regress_sbmsg_app; }
step grant { SELECT sb.grant('manage', 'regress_sbmsg_team', 'q'); }
step commit_admin { COMMIT; }
step rollback_admin { ROLLBACK; }
step count { SELECT count(*) FROM sb.peek('q'); }

session app
setup { SET ROLE regress_sbmsg_app; }
step begin { BEGIN; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step send { SELECT sb.send('q', 'm') > 0 AS sent; }
step annotate { SELECT sb.alter_entity('q', metadata => 'noted'); }
step look { SELECT count(*) FROM sb.messages; }
step ask { SELECT sb.has_right('send', 'q'); }
step commit { COMMIT; }
teardown { RESET ROLE; }

session rival
step grant_too { SELECT sb.grant('manage', 'regress_sbmsg_team', 'q'); }
step revoke_too { SELECT sb.revoke('send, listen', 'regress_sbmsg_team', 'q'); }
step drop { SELECT sb.drop_entity('q'); }
step create { SELECT sb.create_queue('q'); }
step show { SELECT rights FROM sb.grants ORDER BY rights; }

permutation send revoke send
permutation begin send revoke_send send commit
permutation begin_repeatable send revoke_send send commit
permutation begin_repeatable send expel send commit
permutation begin_repeatable look revoke look commit
permutation begin_repeatable ask revoke ask commit
permutation begin_repeatable send grant annotate commit

# What was sent before the revoke still commits.
permutation begin send revoke commit count

# Changes that have not committed count for nothing, and hold nobody up.
permutation begin_admin revoke send commit_admin send
permutation begin_admin revoke send rollback_admin send
permutation begin_admin grant annotate rollback_admin annotate show
permutation begin_admin grant annotate commit_admin annotate

# Identical changes take turns, and both succeed.
permutation begin_admin grant grant_too commit_admin show
permutation begin_admin grant grant_too rollback_admin show
permutation begin_admin revoke revoke_too commit_admin show
permutation begin_admin revoke revoke_too rollback_admin show

# A grant that races with a drop does not reach a new queue of that name.
permutation begin_admin grant drop create commit_admin show ask
