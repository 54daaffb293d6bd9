/*
 * entry.h
 *		What shared memory remembers about each entity.
 */
#ifndef SBMSG_SHMEM_ENTRY_H
#define SBMSG_SHMEM_ENTRY_H

#include "model/ids.h"
#include "shmem/area.h"
#include "shmem/subject.h"

/* All of it is guarded by the entry's dshash partition lock. */
struct SharedEntity
{
	SharedKey key;
	bool is_dropped; /* the entry is kept only because a subject still needs it */
};

#ifdef USE_ASSERT_CHECKING
extern const SharedEntity *sbmsg_shared_locked;
#endif

/* A subject's part of an entry, which the caller has locked. */
static inline void *
sbmsg_shared_part(SharedEntity *shared, const Subject *subject)
{
	Assert(shared == sbmsg_shared_locked);
	Assert(subject->shared_size > 0);
	return (char *) shared + MAXALIGN(sizeof(SharedEntity)) + subject->shared_offset;
}

typedef void (*SharedEntityCallback)(SharedEntity *shared, void *argument);

extern SharedEntity *sbmsg_shared_lock(EntityId entity);
extern PGDLLEXPORT SharedEntity *sbmsg_shared_lock_existing(const SharedKey *key);
extern SharedEntity *sbmsg_shared_lock_to_read(EntityId entity);
extern PGDLLEXPORT void sbmsg_shared_unlock(SharedEntity *shared);
extern void sbmsg_shared_for_each(SharedEntityCallback callback, void *argument);

extern void sbmsg_shared_reset(SharedEntity *shared);
extern void sbmsg_shared_reconfigured(SharedEntity *shared);
extern void sbmsg_shared_reset_database(void);
extern void sbmsg_shared_disown_database(void);
extern void sbmsg_shared_forget_entity(SharedKey key);
extern void sbmsg_shared_forget_database(Oid database, Oid spared_installation);

#endif
