/*
 * faults.c
 *		Deliberate errors, to show that a build which checks itself would report ours.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

PG_FUNCTION_INFO_V1(sbmsg_commit_fault);

Datum
sbmsg_commit_fault(PG_FUNCTION_ARGS)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "fault", ALLOCSET_DEFAULT_SIZES);
	char *kind = text_to_cstring(PG_GETARG_TEXT_PP(0));
	volatile int size = 13;
	volatile char *chunk = MemoryContextAllocZero(context, size);

	if (strcmp(kind, "overrun") == 0)
		chunk[size] = 1;
	else if (strcmp(kind, "stale") == 0)
		MemoryContextReset(context);
	else if (strcmp(kind, "overflow") == 0)
		size += PG_INT32_MAX;
	Assert(strcmp(kind, "assertion") != 0);

	PG_RETURN_INT32(chunk[0]);
}
