/*
 * area.h
 *		sbmsg's shared memory, made on first use.
 */
#ifndef SBMSG_SHMEM_AREA_H
#define SBMSG_SHMEM_AREA_H

#include "lib/dshash.h"
#include "miscadmin.h"
#include "utils/dsa.h"

#include "compat.h"

typedef enum SharedTableId
{
	SHARED_ENTITIES,
	SHARED_SESSION_LANES,
	SHARED_DATABASE_STATES,
	SHARED_HANDLERS,
	SHARED_SCHEDULES
} SharedTableId;

#define NUM_SHARED_TABLES (SHARED_SCHEDULES + 1)

/*
 * Identifies something within one installation of the extension.  The message
 * table's oid keeps a dropped and recreated extension apart from the old one,
 * which a rollback may bring back.
 */
typedef struct SharedKey
{
	Oid database;
	Oid installation;
	int64 id;
} SharedKey;

/* The message table's oid, kept current by the store. */
extern Oid sbmsg_installation;

static inline SharedKey
sbmsg_shared_key(int64 id)
{
	return (SharedKey){MyDatabaseId, sbmsg_installation, id};
}

static inline bool
sbmsg_shared_key_is_ours(const SharedKey *key)
{
	return key->database == MyDatabaseId && key->installation == sbmsg_installation;
}

#define AREA_SECRET_BYTES 32

/* What sbmsg_area_allocate() adds to each request. */
#define AREA_ALLOCATION_OVERHEAD MAXALIGN(sizeof(Size))

extern void sbmsg_area_init(void);
extern const uint8 *sbmsg_area_secret(void);

extern uint64 sbmsg_area_limit(void);
extern uint64 sbmsg_area_used(void);
extern bool sbmsg_area_is_nearly_full(void);
extern bool sbmsg_area_has_room_for_caches(void);
SBMSG_NORETURN extern void sbmsg_area_refuse(const char *message, const char *hint);
extern uint64 sbmsg_area_refusals(void);

extern dsa_pointer sbmsg_area_allocate(Size size);
extern void sbmsg_area_grow_array(dsa_pointer *array, Size used_size, Size new_size);
extern bool sbmsg_area_try_grow_array(dsa_pointer *array, Size used_size, Size new_size);
extern void *sbmsg_area_address(dsa_pointer pointer);
extern void sbmsg_area_free(dsa_pointer pointer);

extern dshash_table *sbmsg_shared_table(SharedTableId id, Size key_size, Size entry_size);
extern void *sbmsg_shared_table_insert(dshash_table *table, const void *key, bool *found);
extern void sbmsg_shared_table_note_deleted(const dshash_table *table);

#endif
