/*
 * row_state.h
 *		What has really become of a row, whatever any snapshot says.
 */
#ifndef SBMSG_STORAGE_ROW_STATE_H
#define SBMSG_STORAGE_ROW_STATE_H

#include "access/heapam.h"

#include "storage/table.h"

typedef struct RowState
{
	HTSV_Result fate;
	TransactionId xmin;
	TransactionId deleter; /* while the deletion is in progress */
	bool was_updated;	   /* rather than deleted, if it is dead */
	bool visible;		   /* to the active snapshot, if it is live */
} RowState;

static inline bool
sbmsg_row_is_dead(RowState state)
{
	return state.fate == HEAPTUPLE_DEAD || state.fate == HEAPTUPLE_RECENTLY_DEAD;
}

/*
 * Returns the open transaction, if any, that is inserting or deleting the row that a dirty snapshot
 * has just shown.
 */
static inline TransactionId
sbmsg_row_in_progress_xid(Snapshot dirty)
{
	return TransactionIdIsValid(dirty->xmin) ? dirty->xmin : dirty->xmax;
}

extern TransactionId sbmsg_row_xmin(TupleTableSlot *row);
extern Snapshot sbmsg_row_any_state_snapshot(Store *store, SnapshotData *snapshot);
extern RowState sbmsg_row_state(TupleTableSlot *row);

extern bool sbmsg_row_pin(Store *store, ItemPointerData tid);
extern bool sbmsg_row_is_pinned(Store *store, ItemPointerData tid,
								bool (*is_sought)(TransactionId));

#endif
