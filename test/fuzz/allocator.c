/*
 * allocator.c
 *		Makes palloc visible to AddressSanitizer.
 *
 * A memory context carves its chunks out of large blocks, where an overrun
 * goes unseen.  The linker sends this module's allocations here instead, and
 * each becomes a malloc of its own that is freed when its context is.  What
 * the server allocates for us, such as lists and numerics, is not covered.
 */
#include "postgres.h"

#include "utils/memutils.h"

/* The sanitizer's own, for which gcc ships no complete header. */
extern int __sanitizer_get_ownership(const volatile void *pointer);
extern void __asan_poison_memory_region(const volatile void *start, size_t size);
extern void __asan_unpoison_memory_region(const volatile void *start, size_t size);

extern void *__real_MemoryContextAlloc(MemoryContext context, Size size);
extern void *__real_repalloc(void *pointer, Size size);
extern void __real_pfree(void *pointer);

extern void *__wrap_MemoryContextAlloc(MemoryContext context, Size size);
extern void *__wrap_MemoryContextAllocExtended(MemoryContext context, Size size, int flags);
extern void *__wrap_palloc(Size size);
extern void *__wrap_palloc0(Size size);
extern char *__wrap_pnstrdup(const char *string, Size most);
extern char *__wrap_pstrdup(const char *string);
extern void *__wrap_repalloc(void *pointer, Size size);
extern void __wrap_pfree(void *pointer);

/* Precedes each chunk, poisoned.  No chunk of the server's is this near the start of a block. */
typedef struct Header
{
	MemoryContext context;
	Size size;
} Header;

static bool
is_ours(const void *pointer)
{
	return __sanitizer_get_ownership((const Header *) pointer - 1);
}

static Header
read_header(void *pointer)
{
	Header *header = (Header *) pointer - 1;
	Header copy;

	__asan_unpoison_memory_region(header, sizeof(Header));
	copy = *header;
	__asan_poison_memory_region(header, sizeof(Header));
	return copy;
}

void *
__wrap_MemoryContextAlloc(MemoryContext context, Size size)
{
	MemoryContextCallback *on_reset =
		__real_MemoryContextAlloc(context, sizeof(MemoryContextCallback));
	Header *header = AllocSizeIsValid(size) ? malloc(sizeof(Header) + size) : NULL;

	if (header == NULL)
		elog(PANIC, "could not allocate %zu bytes", size);
	*header = (Header){context, size};
	*on_reset = (MemoryContextCallback){.func = free, .arg = header};
	MemoryContextRegisterResetCallback(context, on_reset);
	__asan_poison_memory_region(header, sizeof(Header));
	return header + 1;
}

void *
__wrap_MemoryContextAllocExtended(MemoryContext context, Size size, int flags)
{
	void *pointer = __wrap_MemoryContextAlloc(context, size);

	return (flags & MCXT_ALLOC_ZERO) != 0 ? memset(pointer, 0, size) : pointer;
}

void *
__wrap_palloc(Size size)
{
	return __wrap_MemoryContextAlloc(CurrentMemoryContext, size);
}

void *
__wrap_palloc0(Size size)
{
	return memset(__wrap_palloc(size), 0, size);
}

char *
__wrap_pnstrdup(const char *string, Size most)
{
	Size length = strnlen(string, most);

	return memcpy(__wrap_palloc0(length + 1), string, length);
}

char *
__wrap_pstrdup(const char *string)
{
	return __wrap_pnstrdup(string, strlen(string));
}

void
__wrap_pfree(void *pointer)
{
	if (is_ours(pointer))
		__asan_poison_memory_region(pointer, read_header(pointer).size);
	else
		__real_pfree(pointer);
}

void *
__wrap_repalloc(void *pointer, Size size)
{
	Header old;
	void *moved;

	if (!is_ours(pointer))
		return __real_repalloc(pointer, size);
	old = read_header(pointer);
	moved = memcpy(__wrap_MemoryContextAlloc(old.context, size), pointer, Min(size, old.size));
	__wrap_pfree(pointer);
	return moved;
}
