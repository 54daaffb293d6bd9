# A message that commits after later ones were received is still delivered.

setup { DO $$ BEGIN PERFORM sb.create_queue('q'); END $$; }
teardown { DO $$ BEGIN PERFORM sb.drop_entity('q'); END $$; }

session slow
step begin { BEGIN; }
step send_early { DO $$ BEGIN PERFORM sb.send('q', 'early'); END $$; }
step send_undone { SAVEPOINT s; DO $$ BEGIN PERFORM sb.send('q', 'undone'); END $$; }
step undo { ROLLBACK TO s; }
step receive_own { SELECT body FROM sb.receive('q', 10, mode => 'receive_and_delete'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session fast
step send_later { DO $$ BEGIN PERFORM sb.send('q', 'later'); END $$; }
step receive { SELECT body FROM sb.receive('q', 10, mode => 'receive_and_delete'); }

# It keeps its place ahead of newer messages.
permutation begin send_early send_later receive receive commit send_later receive
permutation begin send_early send_later receive rollback receive
permutation begin send_early send_undone send_later receive undo commit receive

# Its sender can receive it, although the others have passed it.
permutation begin send_early send_later receive receive_own commit receive
