/*
 * counts.h
 *		Adds what each transaction has done to its entities' counts.
 */
#ifndef SBMSG_STATS_COUNTS_H
#define SBMSG_STATS_COUNTS_H

#include "stats/counter.h"

extern void sbmsg_counts_init(void);
extern void sbmsg_counts_add(EntityId entity, Counter counter, int64 change);
extern void sbmsg_counts_note_empty(EntityId entity);

#endif
