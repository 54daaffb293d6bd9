/*
 * area.c
 *		sbmsg's shared memory, made on first use.
 *
 * Only a small header lives in the main segment, which has slack enough for it
 * without shared_preload_libraries.  Everything else is in a pinned DSA.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "compat.h"
#include "shmem/area.h"
#include "version.h"

/* The version stays first in every release, so that any library can read it. */
typedef struct AreaHeader
{
	char version[NAMEDATALEN]; /* of the library that made the area */
	LWLock lock;			   /* guards the creation of what follows */
	uint8 secret[AREA_SECRET_BYTES];
	dsa_handle area;
	dshash_table_handle tables[NUM_SHARED_TABLES];
} AreaHeader;

Oid sbmsg_installation = InvalidOid;

static AreaHeader *header;
static dsa_area *area;
static dshash_table *tables[NUM_SHARED_TABLES];

SBMSG_NORETURN static void
report_other_library(const char *version)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("another version of the sbmsg library is in use on this server"),
			 version ? errdetail("This process has loaded version %s, and others %s.", SBMSG_VERSION, version)
					 : errdetail("This process has loaded version %s.", SBMSG_VERSION),
			 errhint(SBMSG_UPDATE_HINT)));
}

/* If another version has made a header of another size, the server raises an internal error. */
static AreaHeader *
find_or_make_header(bool *found)
{
	MemoryContext caller = CurrentMemoryContext;
	AreaHeader *volatile shared = NULL;

	PG_TRY();
	{
		shared = ShmemInitStruct("sbmsg", sizeof(AreaHeader), found);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_INTERNAL_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		report_other_library(NULL);
	}
	PG_END_TRY();
	return shared;
}

/*
 * A process keeps the library that it first loaded, so two versions meet if the
 * files are replaced without a restart.  They lay the area out differently, and
 * only the one that made it may use it.
 */
static void
attach_header(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	header = find_or_make_header(&found);
	if (!found)
	{
		*header = (AreaHeader){SBMSG_VERSION};
		LWLockInitialize(&header->lock, LWLockNewTrancheId());
	}
	LWLockRelease(AddinShmemInitLock);
	if (strcmp(header->version, SBMSG_VERSION) != 0)
		report_other_library(header->version);
	LWLockRegisterTranche(header->lock.tranche, "sbmsg");
}

static dsa_area *
attached_area(void)
{
	MemoryContext caller;
	dsa_area *attached;

	if (likely(area != NULL))
		return area;

	attach_header();
	caller = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(&header->lock, LW_EXCLUSIVE);
	if (header->area == DSM_HANDLE_INVALID)
	{
		if (!pg_strong_random(header->secret, sizeof(header->secret)))
			elog(ERROR, "could not generate random values");
		attached = dsa_create(header->lock.tranche);
		dsa_pin(attached);
		header->area = dsa_get_handle(attached);
	}
	else
		attached = dsa_attach(header->area);
	dsa_pin_mapping(attached);
	LWLockRelease(&header->lock);
	MemoryContextSwitchTo(caller);

	area = attached;
	return area;
}

/* Random bytes that all processes share, and that last until the server restarts. */
const uint8 *
sbmsg_area_secret(void)
{
	attached_area();
	return header->secret;
}

static dshash_hash
hash_shared_key(const void *key, size_t size, void *argument)
{
	const SharedKey *shared = key;

	return murmurhash32(hash_combine(hash_combine(shared->database, shared->installation), (uint32) shared->id));
}

static pg_noinline void
attach_table(SharedTableId id, Size key_size, Size entry_size)
{
	MemoryContext caller;
	dshash_parameters parameters = {
		.key_size = key_size,
		.entry_size = entry_size,
		DSHASH_PLAIN_KEY_FUNCTIONS};

	if (key_size == sizeof(SharedKey))
		parameters.hash_function = hash_shared_key;
	attached_area();
	parameters.tranche_id = header->lock.tranche;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(&header->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(header->tables[id]))
	{
		tables[id] = dshash_create(area, &parameters, NULL);
		header->tables[id] = dshash_get_hash_table_handle(tables[id]);
	}
	else
		tables[id] = dshash_attach(area, &parameters, header->tables[id], NULL);
	LWLockRelease(&header->lock);
	MemoryContextSwitchTo(caller);
}

dshash_table *
sbmsg_shared_table(SharedTableId id, Size key_size, Size entry_size)
{
	if (unlikely(tables[id] == NULL))
		attach_table(id, key_size, entry_size);
	return tables[id];
}

/* Allocates memory that is not zeroed, or raises an error.  Free it with sbmsg_area_free(). */
dsa_pointer
sbmsg_area_allocate(Size size)
{
	return dsa_allocate(attached_area(), size);
}

/* Moves an array, which may not exist yet, to a larger allocation.  On error it stays as it was. */
void
sbmsg_area_grow_array(dsa_pointer *array, Size used_size, Size new_size)
{
	dsa_pointer grown = sbmsg_area_allocate(new_size);

	Assert(used_size <= new_size);
	if (DsaPointerIsValid(*array))
	{
		memcpy(sbmsg_area_address(grown), sbmsg_area_address(*array), used_size);
		sbmsg_area_free(*array);
	}
	*array = grown;
}

/* Returns where an allocation lies in this process, or NULL for an invalid pointer. */
void *
sbmsg_area_address(dsa_pointer pointer)
{
	return dsa_get_address(attached_area(), pointer);
}

/* Frees an allocation.  Transaction callbacks may do that. */
void
sbmsg_area_free(dsa_pointer pointer)
{
	dsa_free(attached_area(), pointer);
}
