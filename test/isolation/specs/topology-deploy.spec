# Deploys take turns.  At every isolation level, the second starts from what the
# first committed, although its own snapshot is older.

setup
{
	CREATE TABLE documents (name text, entity text, kind text, forward_to text, rule text);
	INSERT INTO documents VALUES
		('ab', 'a', 'queue', 'b', NULL), ('ab', 'b', 'topic', NULL, NULL), ('ab', 'b/subscriptions/s', 'subscription', NULL, 'one'),
		('ba', 'b/subscriptions/s', 'subscription', NULL, 'two'), ('ba', 'b', 'topic', NULL, NULL), ('ba', 'a', 'queue', NULL, NULL),
		('b', 'b', 'topic', NULL, NULL);
	CREATE FUNCTION deploy(which text, dry_run boolean DEFAULT false) RETURNS TABLE (entity text, change text)
	LANGUAGE sql AS $$
		SELECT c.* FROM sb.apply_topology(
			(SELECT json_build_object('entities', json_agg(json_build_object(
				'entity', entity, 'kind', kind, 'forward_to', forward_to,
				'rules', CASE WHEN rule IS NOT NULL THEN json_build_array(json_build_object('name', rule)) END)))
			 FROM documents WHERE name = which), '', dry_run) c
	$$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('a', if_exists => true), sb.drop_entity('b', if_exists => true); END $$;
	DROP FUNCTION deploy;
	DROP TABLE documents;
}

session s1
setup { BEGIN; }
step deploy1 { SELECT count(*) FROM deploy('ab'); }
step dry1 { SELECT count(*) FROM deploy('ab', dry_run => true); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
step committed2 { BEGIN; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step same2 { SELECT * FROM deploy('ab'); }
step other2 { SELECT * FROM deploy('ba'); }
step prune2 { SELECT * FROM deploy('b'); }
step commit2 { COMMIT; }
step rules { SELECT name FROM sb.rules; }

permutation deploy1 committed2 same2 commit1 commit2
permutation deploy1 committed2 same2 rollback1 commit2
permutation deploy1 committed2 other2 commit1 commit2 rules
permutation deploy1 repeatable2 same2 commit1 commit2
permutation deploy1 repeatable2 other2 commit1 commit2 rules
permutation deploy1 repeatable2 prune2 commit1 commit2
permutation deploy1 serializable2 same2 commit1 commit2
permutation deploy1 serializable2 other2 commit1 commit2 rules

# A dry run keeps nobody waiting once it has returned.
permutation dry1 same2 commit1
