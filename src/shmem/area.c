/*
 * area.c
 *		sbmsg's shared memory, made on first use.
 *
 * Only a small header lives in the main segment, which has slack enough for it without
 * shared_preload_libraries.  Everything else is in a pinned DSA, which sbmsg.max_shared_memory
 * bounds.  A DSA does not say how much of it is in use, so we keep an estimate of that ourselves.
 */
#include "postgres.h"

#ifdef __linux__
#include <sys/statvfs.h>
#endif

#include "common/hashfn.h"
#include "port/pg_bitutils.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "compat.h"
#include "shmem/area.h"
#include "version.h"

/* These two are in kilobytes.  Each size of allocation takes 64 kB at a time, hence the least. */
#define LEAST_LIMIT (4 * 1024)
#define USUAL_LIMIT (1024 * 1024)

/* What dshash adds to each entry: a header, and its share of the buckets. */
#define TABLE_ENTRY_HEADER 16
#define TABLE_ENTRY_BUCKETS (2 * sizeof(dsa_pointer))

/* The version stays first in every release, so that any library can read it. */
typedef struct AreaHeader
{
	char version[NAMEDATALEN]; /* of the library that made the area */
	LWLock lock;			   /* guards the creation of what follows */
	uint8 secret[AREA_SECRET_BYTES];
	dsa_handle area;
	dshash_table_handle tables[NUM_SHARED_TABLES];
	pg_atomic_uint64 used;			/* in bytes */
	pg_atomic_uint32 applied_limit; /* the value of the setting that the DSA was last given */
} AreaHeader;

Oid sbmsg_installation = InvalidOid;

static AreaHeader *header;
static dsa_area *area;
static dshash_table *tables[NUM_SHARED_TABLES];
static Size entry_sizes[NUM_SHARED_TABLES];

static int max_shared_memory; /* in kilobytes */
static uint64 refusals;

/*
 * On Linux the server keeps dynamic shared memory in /dev/shm, and a container often has only
 * 64 MB there.  Parallel queries and the server's statistics need a part of that too.
 */
static int
default_limit(void)
{
#ifdef __linux__
	struct statvfs shm;

	if (dynamic_shared_memory_type == DSM_IMPL_POSIX && statvfs("/dev/shm", &shm) == 0 &&
		shm.f_blocks > 0)
	{
		uint64 share = (uint64) shm.f_blocks * shm.f_frsize / 1024 / 4 * 3;

		return (int) Min(Max(share, LEAST_LIMIT), USUAL_LIMIT);
	}
#endif
	return USUAL_LIMIT;
}

/* Defines the area's setting.  Call while the library is being loaded. */
void
sbmsg_area_init(void)
{
	max_shared_memory = default_limit();
	DefineCustomIntVariable(
		"sbmsg.max_shared_memory",
		"Sets how much shared memory sbmsg may take, for all databases together.", NULL,
		&max_shared_memory, max_shared_memory, LEAST_LIMIT, MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB,
		NULL, NULL, NULL);
}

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
		pg_atomic_init_u64(&header->used, 0);
		pg_atomic_init_u32(&header->applied_limit, 0);
	}
	LWLockRelease(AddinShmemInitLock);
	if (strcmp(header->version, SBMSG_VERSION) != 0)
		report_other_library(header->version);
	LWLockRegisterTranche(header->lock.tranche, "sbmsg");
}

/* Returns the DSA, and first makes it or attaches to it if need be. */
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

/* Returns AREA_SECRET_BYTES random bytes, which all processes share until the server restarts. */
const uint8 *
sbmsg_area_secret(void)
{
	attached_area();
	return header->secret;
}

/* Returns the limit, in bytes. */
uint64
sbmsg_area_limit(void)
{
	return (uint64) max_shared_memory * 1024;
}

/*
 * Returns about how many bytes are in use, over all databases.  Gaps between them are not counted.
 */
uint64
sbmsg_area_used(void)
{
	attached_area();
	return pg_atomic_read_u64(&header->used);
}

/*
 * Is more than two thirds of the limit in use?  The rest is kept for ordinary calls, so whatever
 * can grow without end must stop here.
 */
bool
sbmsg_area_is_nearly_full(void)
{
	return sbmsg_area_used() > sbmsg_area_limit() / 3 * 2;
}

/* Is no more than half of the limit in use?  Beyond that, a cache must evict as much as it adds. */
bool
sbmsg_area_has_room_for_caches(void)
{
	return sbmsg_area_used() <= sbmsg_area_limit() / 2;
}

/* Fails the current call for want of shared memory. */
void
sbmsg_area_refuse(const char *message, const char *hint)
{
	refusals++;
	ereport(ERROR,
			(errcode(ERRCODE_OUT_OF_MEMORY),
			 errmsg("%s", message),
			 errdetail("sbmsg uses about %llu kB of shared memory, and sbmsg.max_shared_memory is %d kB.",
					   (unsigned long long) (sbmsg_area_used() / 1024), max_shared_memory),
			 errhint("%s", hint)));
}

/* Returns how often this process has called sbmsg_area_refuse(). */
uint64
sbmsg_area_refusals(void)
{
	return refusals;
}

/*
 * Call this on catching an error from an allocation.  The server's own messages name neither
 * sbmsg nor a remedy.  It reports a full /dev/shm as a full disk, and reserves a segment's pages
 * as it makes the segment, so that no later access can fail.
 */
SBMSG_NORETURN static void
explain_failed_allocation(MemoryContext caller)
{
	int sqlstate;

	MemoryContextSwitchTo(caller);
	sqlstate = geterrcode();
	if (sqlstate != ERRCODE_OUT_OF_MEMORY && sqlstate != ERRCODE_DISK_FULL)
		PG_RE_THROW();
	FlushErrorState();
	sbmsg_area_refuse(
		"sbmsg is out of shared memory",
		sqlstate == ERRCODE_DISK_FULL
			? "The system has no more to give.  Enlarge /dev/shm, as with Docker's --shm-size."
			: "Raise sbmsg.max_shared_memory, or drop entities that are not needed.");
}

/* The setting may have changed since anybody last allocated. */
static void
apply_limit(void)
{
	attached_area();
	if (unlikely(pg_atomic_read_u32(&header->applied_limit) != (uint32) max_shared_memory))
	{
		LWLockAcquire(&header->lock, LW_EXCLUSIVE);
		dsa_set_size_limit(area, (size_t) sbmsg_area_limit());
		pg_atomic_write_u32(&header->applied_limit, max_shared_memory);
		LWLockRelease(&header->lock);
	}
}

/* A DSA rounds each request up, to one of about four sizes for each power of two. */
static Size
rounded_size(Size size)
{
	return TYPEALIGN(Max(pg_prevpower2_size_t(size) / 4, 8), size);
}

static dshash_hash
hash_shared_key(const void *key, size_t size, void *argument)
{
	const SharedKey *shared = key;

	return murmurhash32(
		hash_combine(hash_combine(shared->database, shared->installation), (uint32) shared->id));
}

static dshash_table *
create_table(const dshash_parameters *parameters)
{
	MemoryContext caller = CurrentMemoryContext;
	dshash_table *volatile table = NULL;

	PG_TRY();
	{
		table = dshash_create(area, parameters, NULL);
	}
	PG_CATCH();
	{
		explain_failed_allocation(caller);
	}
	PG_END_TRY();
	return table;
}

static pg_noinline void
attach_table(SharedTableId id, Size key_size, Size entry_size)
{
	MemoryContext caller;
	dshash_parameters parameters = {
		.key_size = key_size, .entry_size = entry_size, DSHASH_PLAIN_KEY_FUNCTIONS};

	if (key_size == sizeof(SharedKey))
		parameters.hash_function = hash_shared_key;
	apply_limit();
	parameters.tranche_id = header->lock.tranche;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(&header->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(header->tables[id]))
	{
		tables[id] = create_table(&parameters);
		header->tables[id] = dshash_get_hash_table_handle(tables[id]);
	}
	else
		tables[id] = dshash_attach(area, &parameters, header->tables[id], NULL);
	LWLockRelease(&header->lock);
	MemoryContextSwitchTo(caller);
	entry_sizes[id] = rounded_size(TABLE_ENTRY_HEADER + entry_size) + TABLE_ENTRY_BUCKETS;
}

/*
 * Returns one of the hash tables, and makes it if there is none.  Add to it with
 * sbmsg_shared_table_insert(), and report each deletion to sbmsg_shared_table_note_deleted().
 */
dshash_table *
sbmsg_shared_table(SharedTableId id, Size key_size, Size entry_size)
{
	if (unlikely(tables[id] == NULL))
		attach_table(id, key_size, entry_size);
	return tables[id];
}

static int64
entry_size_in(const dshash_table *table)
{
	for (int id = 0; id < NUM_SHARED_TABLES; id++)
	{
		if (tables[id] == table)
			return (int64) entry_sizes[id];
	}
	pg_unreachable();
}

/* As dshash_find_or_insert(), but within the limit, and with an error that says what to do. */
void *
sbmsg_shared_table_insert(dshash_table *table, const void *key, bool *found)
{
	MemoryContext caller = CurrentMemoryContext;
	void *volatile entry = NULL;

	apply_limit();
	PG_TRY();
	{
		entry = dshash_find_or_insert(table, key, found);
	}
	PG_CATCH();
	{
		explain_failed_allocation(caller);
	}
	PG_END_TRY();
	if (!*found)
		pg_atomic_fetch_add_u64(&header->used, entry_size_in(table));
	return entry;
}

/* Notes that the caller has deleted one entry of a table. */
void
sbmsg_shared_table_note_deleted(const dshash_table *table)
{
	pg_atomic_fetch_sub_u64(&header->used, entry_size_in(table));
}

/* Each allocation begins with what it added to the estimate, so that freeing can take that off. */
static dsa_pointer
allocate(Size size, int flags)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile dsa_pointer start = InvalidDsaPointer;
	Size total = AREA_ALLOCATION_OVERHEAD + size;

	apply_limit();
	PG_TRY();
	{
		start = dsa_allocate_extended(area, total, flags);
	}
	PG_CATCH();
	{
		explain_failed_allocation(caller);
	}
	PG_END_TRY();
	if (!DsaPointerIsValid(start))
		return InvalidDsaPointer;
	*(Size *) dsa_get_address(area, start) = rounded_size(total);
	pg_atomic_fetch_add_u64(&header->used, (int64) rounded_size(total));
	return start + AREA_ALLOCATION_OVERHEAD;
}

/* Allocates memory that is not zeroed, or raises an error.  Free it with sbmsg_area_free(). */
dsa_pointer
sbmsg_area_allocate(Size size)
{
	return allocate(size, 0);
}

static bool
grow_array(dsa_pointer *array, Size used_size, Size new_size, int flags)
{
	dsa_pointer grown = allocate(new_size, flags);

	Assert(used_size <= new_size);
	if (!DsaPointerIsValid(grown))
		return false;
	if (DsaPointerIsValid(*array))
	{
		memcpy(sbmsg_area_address(grown), sbmsg_area_address(*array), used_size);
		sbmsg_area_free(*array);
	}
	*array = grown;
	return true;
}

/* Moves an array, which may not exist yet, to a larger allocation.  On error it stays as it was. */
void
sbmsg_area_grow_array(dsa_pointer *array, Size used_size, Size new_size)
{
	grow_array(array, used_size, new_size, 0);
}

/* The same for a caller that can do without.  Returns false if the limit has been reached. */
bool
sbmsg_area_try_grow_array(dsa_pointer *array, Size used_size, Size new_size)
{
	return grow_array(array, used_size, new_size, DSA_ALLOC_NO_OOM);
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
	dsa_pointer start = pointer - AREA_ALLOCATION_OVERHEAD;
	Size size;

	Assert(DsaPointerIsValid(pointer));
	size = *(Size *) sbmsg_area_address(start);
	pg_atomic_fetch_sub_u64(&header->used, (int64) size);
	dsa_free(area, start);
}
