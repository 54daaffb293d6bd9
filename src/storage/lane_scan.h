/*
 * lane_scan.h
 *		Scans key ranges of one mailbox, in the order of one of the message table's indexes.
 */
#ifndef SBMSG_STORAGE_LANE_SCAN_H
#define SBMSG_STORAGE_LANE_SCAN_H

#include "model/lane_key.h"
#include "model/message.h"
#include "storage/row_state.h"
#include "storage/table.h"

typedef enum LaneOrder
{
	ORDER_BY_NUMBER,
	ORDER_BY_NUMBER_IN_SESSION, /* the rows of one session that are not leased */
	ORDER_BY_TIMER,
	ORDER_BY_EXPIRY
} LaneOrder;

/* What sbmsg_lane_scan_next() has come to. */
typedef enum LaneScanItem
{
	LANE_SCAN_END,
	LANE_SCAN_ROW,		 /* a row version, in any state, that vacuum could not remove */
	LANE_SCAN_DEAD_ENTRY /* an index entry that leads to no such version */
} LaneScanItem;

/* The fields are for lane_scan.c alone. */
typedef struct LaneScan
{
	IndexCursor cursor;
	SnapshotData any_state;
	LaneOrder order;
	MailboxId mailbox;
	const char *session_id;
	bool has_rest; /* the range goes on beyond the current scan of the index... */
	LaneKey rest_lo;
	LaneKey rest_hi; /* ... with these keys, both inclusive */
} LaneScan;

extern void sbmsg_lane_scan_open(LaneScan *scan, Store *store, LaneOrder order, MailboxId mailbox,
								 const text *session_id);
extern void sbmsg_lane_scan_seek(LaneScan *scan, LaneKey lo, LaneKey hi);
extern LaneScanItem sbmsg_lane_scan_next(LaneScan *scan, LaneKey *key, Message *message);
extern void sbmsg_lane_scan_skip_newer_versions(LaneScan *scan);
extern RowState sbmsg_lane_scan_row_state(const LaneScan *scan);
extern bool sbmsg_lane_scan_row_is_visible(const LaneScan *scan, Snapshot snapshot);
extern TimestampTz sbmsg_lane_scan_next_time(LaneScan *scan, TimestampTz after, int max_entries);
extern void sbmsg_lane_scan_close(LaneScan *scan);

extern int64 sbmsg_lane_scan_last_number(Store *store, MailboxId mailbox);

#endif
