/*
 * usage.h
 *		How many bytes a queue or topic holds, without a hot row.
 *
 * The counter follows commits, and errs on the high side: when a commit races
 * with a recount, an increase is applied anyway and a decrease is dropped.
 * The broker recounts before it believes that an entity is full.
 */
#ifndef SBMSG_USAGE_H
#define SBMSG_USAGE_H

#include "shmem/hints.h"

/* The generation is the one read before the commit became visible. */
static inline void
sbmsg_usage_commit(Usage *usage, int64 bytes, uint32 generation)
{
	if (bytes > 0)
		usage->added += bytes;
	if (bytes > 0 || generation == usage->generation)
		usage->bytes += bytes;
}

/* "added_before" is usage->added as read before the recount's snapshot. */
static inline void
sbmsg_usage_replace(Usage *usage, int64 counted, int64 added_before)
{
	usage->bytes = counted + (usage->added - added_before);
	usage->generation++;
	usage->known = true;
}

#endif
