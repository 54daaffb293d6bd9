/*
 * database_state.c
 *		What shared memory remembers of each database's tables and sequences.
 */
#include "postgres.h"

#include "shmem/area.h"
#include "storage/database_state.h"

static dshash_table *
states(void)
{
	return sbmsg_shared_table(SHARED_DATABASE_STATES, sizeof(Oid), sizeof(DatabaseState));
}

/* Locks this database's state, and makes it if there is none. */
DatabaseState *
sbmsg_database_state_lock(void)
{
	bool found;
	DatabaseState *state = sbmsg_shared_table_insert(states(), &MyDatabaseId, &found);

	if (!found)
		*state = (DatabaseState){.database = MyDatabaseId};
	return state;
}

/* Unlocks the state.  The pointer is not good afterwards. */
void
sbmsg_database_state_unlock(DatabaseState *state)
{
	dshash_release_lock(states(), state);
}

/* Notes that rows may have come from elsewhere, with numbers that our sequences have not reached. */
void
sbmsg_database_state_doubt_sequences(DatabaseState *state)
{
	for (int i = 0; i < NUM_SEQUENCES; i++)
		state->sequences[i].is_in_step = false;
}

/* Notes that whatever is loaded from now on belongs to another restore. */
void
sbmsg_database_state_end_restore(DatabaseState *state)
{
	memset(state->loaders, 0, sizeof(state->loaders));
}

/* Returns false if what shared memory knows under our oid may be of another database. */
bool
sbmsg_database_state_has_stamp(TransactionId stamp)
{
	DatabaseState *state = sbmsg_database_state_lock();
	bool same = state->stamp == stamp;

	sbmsg_database_state_unlock(state);
	return same;
}

/* Sets the stamp.  An invalid one has the next backend that checks it discard what is known. */
void
sbmsg_database_state_stamp(TransactionId stamp)
{
	DatabaseState *state = sbmsg_database_state_lock();

	state->stamp = stamp;
	sbmsg_database_state_doubt_sequences(state);
	sbmsg_database_state_unlock(state);
}

/* Frees the state of a dropped database. */
void
sbmsg_database_state_forget(Oid database)
{
	if (dshash_delete_key(states(), &database))
		sbmsg_shared_table_note_deleted(states());
}
