/*
 * published_scan.h
 *		The scans of a topic's log that go by no position.
 */
#ifndef SBMSG_STORAGE_PUBLISHED_SCAN_H
#define SBMSG_STORAGE_PUBLISHED_SCAN_H

#include "storage/published.h"
#include "storage/range_set.h"

/* Is shown a committed row that has expired, and takes from the budget for what it does. */
typedef void (*ExpiredRowVisitor)(const LogRow *row, void *argument);

/* How far the worker has come in a log's expiry index.  Either key may be HIGHEST_KEY. */
typedef struct ExpiryProgress
{
	IndexKey from;		 /* where the next call begins */
	IndexKey first_open; /* the lowest row that a pass which is under way has had to leave */
} ExpiryProgress;

#define EXPIRY_FROM_START ((ExpiryProgress){LOWEST_KEY, HIGHEST_KEY})

extern TaskResult sbmsg_log_visit_expired(Store *store, EntityId topic, ExpiryProgress *progress,
										  ExpiredRowVisitor visit, void *argument, int *budget);
extern int64 sbmsg_log_first_since(Store *store, EntityId topic, int64 from, TimestampTz since);
extern bool sbmsg_log_find_open_sender(Store *store, EntityId topic, int64 *from, bool *found,
									   int *budget);
extern bool sbmsg_log_purge(Store *store, EntityId topic, int64 *from, bool *has_skipped,
							int *budget);

#endif
