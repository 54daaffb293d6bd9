/*
 * allocator.c
 *		Makes the server's memory contexts visible to AddressSanitizer.
 *
 * A context carves small chunks out of large blocks, where an overrun or a
 * use after free goes unseen.  But it gives each chunk above a limit a malloc
 * of its own, so we lower that limit in every context that sbmsg creates or
 * allocates in.  The chunks remain the server's, to resize and free as usual,
 * and what it allocates there for us, such as a detoasted value, is covered too.
 *
 * The linker sends sbmsg's calls of each __wrap_ function's namesake here.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "compat.h"

/* Its header comes with the compiler, where clang-tidy would not find it. */
extern void __asan_poison_memory_region(const volatile void *start, size_t size);

/* The start of AllocSetContext, which is private to aset.c. */
typedef struct AllocSetHead
{
	MemoryContextData header;
	void *blocks;
	void *freelists[11];
	AllocSetSize block_sizes[3];
	AllocSetSize chunk_limit;
} AllocSetHead;

/* Returns whether chunks larger than ALLOCSET_LEAST_CHUNK_LIMIT stand alone there. */
static bool
expose(MemoryContext context)
{
	AllocSetHead *set = (AllocSetHead *) context;

	if (!IsA(context, AllocSetContext))
		return false;
	if (set->chunk_limit != ALLOCSET_LEAST_CHUNK_LIMIT && AllocSetChunkLimitCanChange(context))
	{
		if (set->chunk_limit > ALLOCSET_SEPARATE_THRESHOLD || pg_popcount64(set->chunk_limit) != 1)
			elog(PANIC, "AllocSetHead does not match this server's AllocSetContext");
		set->chunk_limit = ALLOCSET_LEAST_CHUNK_LIMIT;
	}
	return set->chunk_limit == ALLOCSET_LEAST_CHUNK_LIMIT;
}

/* A chunk's size is rounded up, which would hide most overruns by one byte. */
static void *
fence(void *chunk, Size size, bool is_exposed)
{
	if (chunk != NULL && is_exposed && size > ALLOCSET_LEAST_CHUNK_LIMIT)
		__asan_poison_memory_region((char *) chunk + size, MAXALIGN(size) - size);
	return chunk;
}

#define WRAP(type, name, parameters) \
	extern type __real_##name parameters; \
	extern type __wrap_##name parameters; \
	type __wrap_##name parameters

WRAP(MemoryContext, AllocSetContextCreateInternal,
	 (MemoryContext parent, const char *name, Size least, Size first, Size most))
{
	MemoryContext context = __real_AllocSetContextCreateInternal(parent, name, least, first, most);

	expose(context);
	return context;
}

WRAP(void *, MemoryContextAllocExtended, (MemoryContext context, Size size, int flags))
{
	bool is_exposed = expose(context);

	return fence(__real_MemoryContextAllocExtended(context, size, flags), size, is_exposed);
}

WRAP(void *, MemoryContextAlloc, (MemoryContext context, Size size))
{
	return __wrap_MemoryContextAllocExtended(context, size, 0);
}

WRAP(void *, MemoryContextAllocZero, (MemoryContext context, Size size))
{
	return __wrap_MemoryContextAllocExtended(context, size, MCXT_ALLOC_ZERO);
}

WRAP(void *, palloc, (Size size))
{
	return __wrap_MemoryContextAllocExtended(CurrentMemoryContext, size, 0);
}

WRAP(void *, palloc0, (Size size))
{
	return __wrap_MemoryContextAllocExtended(CurrentMemoryContext, size, MCXT_ALLOC_ZERO);
}

WRAP(void *, repalloc, (void *pointer, Size size))
{
	void *chunk = __real_repalloc(pointer, size);

	/* A chunk from before the limit was lowered may have been resized in place. */
	return fence(chunk, size, chunk != pointer && expose(GetMemoryChunkContext(chunk)));
}
