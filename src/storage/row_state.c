/*
 * row_state.c
 *		What has really become of a row, whatever any snapshot says.
 *
 * All of this is about the message table.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "storage/row_state.h"

/* Returns the transaction that inserted a row, or FrozenTransactionId. */
TransactionId
sbmsg_row_xmin(TupleTableSlot *row)
{
	return HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data);
}

/*
 * Fills in and returns a snapshot that shows every row of the message table that vacuum could not
 * remove.
 */
Snapshot
sbmsg_row_any_state_snapshot(Store *store, SnapshotData *snapshot)
{
	InitNonVacuumableSnapshot(*snapshot, GlobalVisTestFor(sbmsg_store_table(store, TABLE_MESSAGE)));
	return snapshot;
}

/* Returns the state of a row that a scan has just fetched.  There must be an active snapshot. */
RowState
sbmsg_row_state(TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	HeapTuple tuple = slot->base.tuple;
	TransactionId dead_after;
	RowState state = {0};

	Assert(TTS_IS_BUFFERTUPLE(row) && BufferIsValid(slot->buffer));
	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	state.fate = HeapTupleSatisfiesVacuumHorizon(tuple, slot->buffer, &dead_after);
	state.xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	if (state.fate == HEAPTUPLE_DELETE_IN_PROGRESS)
		state.deleter = HeapTupleHeaderGetUpdateXid(tuple->t_data);
	else if (state.fate == HEAPTUPLE_LIVE)
		state.visible = HeapTupleSatisfiesVisibility(tuple, GetActiveSnapshot(), slot->buffer);
	else
		state.was_updated = !ItemPointerEquals(&tuple->t_self, &tuple->t_data->t_ctid);
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return state;
}

/*
 * Locks a row as FOR KEY SHARE would: until our transaction ends, others may update it but not
 * delete it.  Waits for one who is deleting it, and returns false if the row has gone.
 */
bool
sbmsg_row_pin(Store *store, ItemPointerData tid)
{
	Relation table = sbmsg_store_table(store, TABLE_MESSAGE);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TM_FailureData failure;
	TM_Result result;

	Assert(store->lock_mode == RowExclusiveLock);

	/* Our own command may have written the row, and could not lock it then. */
	CommandCounterIncrement();
	store->tables[TABLE_MESSAGE].written = true;
	result = table_tuple_lock(table, &tid, SnapshotAny, slot, GetCurrentCommandId(true),
							  LockTupleKeyShare, LockWaitBlock,
							  TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure);
	ExecDropSingleTupleTableSlot(slot);
	return result == TM_Ok;
}

/* An update keeps a row as a pin does, but a deletion does not. */
static bool
has_locker(TransactionId xmax, uint16 infomask, bool is_deletion, bool (*is_sought)(TransactionId))
{
	MultiXactMember *members;
	int count;

	if ((infomask & HEAP_XMAX_IS_MULTI) == 0)
		return !is_deletion && is_sought(xmax);
	count = GetMultiXactIdMembers(xmax, &members, false, HEAP_XMAX_IS_LOCKED_ONLY(infomask));
	for (int i = 0; i < count; i++)
	{
		if (members[i].status != MultiXactStatusUpdate && is_sought(members[i].xid))
			return true;
	}
	return false;
}

/*
 * Is the row locked or being changed by a transaction for which "is_sought" is true?  The caller
 * must have the row's page pinned, by a scan or lookup that stands on it.
 */
bool
sbmsg_row_is_pinned(Store *store, ItemPointerData tid, bool (*is_sought)(TransactionId))
{
	HeapTupleData tuple = {.t_self = tid};
	Buffer buffer;
	TransactionId xmax;
	uint16 infomask;
	bool is_deletion;

	if (!heap_fetch(sbmsg_store_table(store, TABLE_MESSAGE), SnapshotAny, &tuple, &buffer, false))
		return false;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	xmax = HeapTupleHeaderGetRawXmax(tuple.t_data);
	infomask = tuple.t_data->t_infomask;
	is_deletion =
		!HEAP_XMAX_IS_LOCKED_ONLY(infomask) && (tuple.t_data->t_infomask2 & HEAP_KEYS_UPDATED) != 0;
	UnlockReleaseBuffer(buffer);
	return (infomask & HEAP_XMAX_INVALID) == 0 &&
		   has_locker(xmax, infomask, is_deletion, is_sought);
}
