/*
 * buffer_count.c
 *		Tells a test how many buffers its backend has used.
 *
 * The counters that SQL can read will not do for a statement that commits: the
 * backend empties them at moments of its own choosing between transactions.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(buffer_count);

/* Returns the number of times that this backend has pinned a shared buffer. */
Datum
buffer_count(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read);
}
