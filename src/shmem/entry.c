/*
 * entry.c
 *		What shared memory remembers about each entity.
 *
 * Nobody keeps a pointer to an entry beyond its lock, so an entry can be removed at
 * any time.  A new one knows nothing, and each subject learns its part again.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "shmem/entry.h"

#ifdef USE_ASSERT_CHECKING
/* The entry that this process locked last, until it unlocks it. */
const SharedEntity *sbmsg_shared_locked;
#endif

static SharedEntity *
note_locked(SharedEntity *shared)
{
#ifdef USE_ASSERT_CHECKING
	sbmsg_shared_locked = shared;
#endif
	return shared;
}

static Size
entry_size(void)
{
	return MAXALIGN(sizeof(SharedEntity)) + sbmsg_subjects.shared_size;
}

static dshash_table *
entries(void)
{
	return sbmsg_shared_table(SHARED_ENTITIES, sizeof(SharedKey), entry_size());
}

/*
 * Locks an entity's entry, and makes it if there is none, which can raise an error.  Two entries
 * may share a lock, so the caller must hold no other.
 */
SharedEntity *
sbmsg_shared_lock(EntityId entity)
{
	SharedKey key = sbmsg_shared_key(entity);
	SharedEntity *shared = sbmsg_shared_lock_existing(&key);
	bool found;

	if (likely(shared != NULL))
		return shared;
	CALL_SUBJECTS(reserve, &key);
	shared = note_locked(sbmsg_shared_table_insert(entries(), &key, &found));
	if (!found)
	{
		memset(shared, 0, entry_size());
		shared->key = key;
		CALL_SUBJECTS(create, shared);
		sbmsg_shared_reset(shared);
	}
	return shared;
}

/* Locks an entry, or returns NULL.  It never allocates, so transaction callbacks can use it. */
SharedEntity *
sbmsg_shared_lock_existing(const SharedKey *key)
{
	return note_locked(dshash_find(entries(), key, true));
}

/*
 * Locks an entry for a caller that can do without.  It returns NULL rather than make one on a
 * standby, where nothing would free it, and when shared memory is short.
 */
SharedEntity *
sbmsg_shared_lock_to_read(EntityId entity)
{
	SharedKey key = sbmsg_shared_key(entity);

	return RecoveryInProgress() || sbmsg_area_is_nearly_full() ? sbmsg_shared_lock_existing(&key)
															   : sbmsg_shared_lock(entity);
}

/* Unlocks an entry.  No pointer into it is good afterwards. */
void
sbmsg_shared_unlock(SharedEntity *shared)
{
	Assert(shared == sbmsg_shared_locked);
	note_locked(NULL);
	dshash_release_lock(entries(), shared);
}

/*
 * Calls the function with each entry of this installation, locked.  That passes the
 * entries of the whole server, so it is for rare events.
 */
void
sbmsg_shared_for_each(SharedEntityCallback callback, void *argument)
{
	dshash_seq_status scan;
	SharedEntity *shared;

	dshash_seq_init(&scan, entries(), true);
	while ((shared = note_locked(dshash_seq_next(&scan))) != NULL)
	{
		if (sbmsg_shared_key_is_ours(&shared->key))
			callback(shared, argument);
	}
	dshash_seq_term(&scan);
}

/* Has every subject forget what it has learned of a locked entry's entity from the tables. */
void
sbmsg_shared_reset(SharedEntity *shared)
{
	Assert(shared == sbmsg_shared_locked);
	CALL_SUBJECTS(reset, shared);
}

/* Tells every subject that a locked entry's entity has been altered or dropped. */
void
sbmsg_shared_reconfigured(SharedEntity *shared)
{
	Assert(shared == sbmsg_shared_locked);
	CALL_SUBJECTS(reconfigured, shared);
}

/* Resets every entry under this database's oid, and disowns it first if asked. */
static void
reset_entries(bool disown)
{
	dshash_seq_status scan;
	SharedEntity *shared;

	dshash_seq_init(&scan, entries(), true);
	while ((shared = note_locked(dshash_seq_next(&scan))) != NULL)
	{
		if (shared->key.database != MyDatabaseId)
			continue;
		if (disown)
			CALL_SUBJECTS(disown, shared);
		sbmsg_shared_reset(shared);
	}
	dshash_seq_term(&scan);
}

/* Resets every entry of this database. */
void
sbmsg_shared_reset_database(void)
{
	reset_entries(false);
}

/* The same when the database is new, so that what is known under its oid is of a dropped one. */
void
sbmsg_shared_disown_database(void)
{
	reset_entries(true);
	CALL_SUBJECTS(forget_database, MyDatabaseId, InvalidOid);
}

/* Frees what an entry points to and returns true, unless a subject still needs it. */
static bool
release_unless_needed(SharedEntity *shared, Dropped dropped)
{
	for (const Subject *subject = sbmsg_subjects.first; subject != NULL; subject = subject->next)
	{
		if (subject->still_needs != NULL && subject->still_needs(shared, dropped))
			return false;
	}
	CALL_SUBJECTS(release, shared);
	return true;
}

/*
 * Removes a dropped entity's entry.  A subject that still needs it calls this again when it is
 * done.
 */
void
sbmsg_shared_forget_entity(SharedKey key)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(&key);

	if (shared == NULL)
		return;
	shared->is_dropped = true;
	if (release_unless_needed(shared, DROPPED_ENTITY))
	{
		note_locked(NULL);
		dshash_delete_entry(entries(), shared);
		sbmsg_shared_table_note_deleted(entries());
	}
	else
		sbmsg_shared_unlock(shared);
}

/*
 * Removes all that is known of a dropped database, or of the dropped installations of
 * the extension in one.  The spared installation may be InvalidOid.
 */
void
sbmsg_shared_forget_database(Oid database, Oid spared_installation)
{
	dshash_seq_status scan;
	SharedEntity *shared;

	dshash_seq_init(&scan, entries(), true);
	while ((shared = note_locked(dshash_seq_next(&scan))) != NULL)
	{
		if (shared->key.database == database && shared->key.installation != spared_installation &&
			release_unless_needed(shared, DROPPED_EXTENSION))
		{
			dshash_delete_current(&scan);
			sbmsg_shared_table_note_deleted(entries());
		}
	}
	dshash_seq_term(&scan);
	CALL_SUBJECTS(forget_database, database, spared_installation);
}
