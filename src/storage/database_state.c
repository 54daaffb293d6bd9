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
	{
		*state = (DatabaseState){.database = MyDatabaseId};
		sbmsg_database_state_reset_ranges(state);
	}
	return state;
}

/* Unlocks the state.  The pointer is not good afterwards. */
void
sbmsg_database_state_unlock(DatabaseState *state)
{
	dshash_release_lock(states(), state);
}

/*
 * Notes that rows may have come from elsewhere, with numbers that our sequences have not reached.
 */
void
sbmsg_database_state_doubt_sequences(DatabaseState *state)
{
	for (int i = 0; i < NUM_SEQUENCES; i++)
		state->sequences[i].is_in_step = false;
}

/* Notes that there may be unused bodies and tombstones that nobody has told us of. */
void
sbmsg_database_state_reset_ranges(DatabaseState *state)
{
	sbmsg_range_set_init(&state->released_bodies.set, MAX_RANGES);
	sbmsg_range_set_init(&state->unsealed_tombstones.set, MAX_TOMBSTONE_RANGES);
	sbmsg_range_set_init(&state->sealed_tombstones.set, MAX_TOMBSTONE_RANGES);
	state->awaited_seal = 0;
}

/* Notes that whatever is loaded from now on belongs to another restore. */
void
sbmsg_database_state_end_restore(DatabaseState *state)
{
	memset(state->loaders, 0, sizeof(state->loaders));
}

/*
 * Was the state learned from the database whose pg_database row has this xmin?  If not, what shared
 * memory knows under our oid may be of another database.
 */
bool
sbmsg_database_state_has_identity(TransactionId row_xmin)
{
	DatabaseState *state = sbmsg_database_state_lock();
	bool same = state->row_xmin == row_xmin;

	sbmsg_database_state_unlock(state);
	return same;
}

/*
 * Records the xmin of our pg_database row, and forgets what was known of the tables.  An invalid
 * one has the next backend that checks it discard what shared memory knows.
 */
void
sbmsg_database_state_set_identity(TransactionId row_xmin)
{
	DatabaseState *state = sbmsg_database_state_lock();

	state->row_xmin = row_xmin;
	sbmsg_database_state_reset_ranges(state);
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
