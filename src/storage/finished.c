/*
 * finished.c
 *		The finished messages that queues and subscriptions retain.
 *
 * The transaction that deletes a message inserts its row here, so a snapshot shows the one or the
 * other.  The rows of one call are gathered, and inserted together.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "storage/columns.h"
#include "storage/finished.h"
#include "storage/kept_row.h"
#include "storage/message.h"
#include "storage/row.h"

/* The rows that a call has yet to insert.  They are all of one mailbox. */
typedef struct FinishedRows
{
	MemoryContext context; /* of the rows and the name; it is reset when they are inserted */
	MailboxId mailbox;
	int count;
	RowImage rows[MAX_ROWS_AT_ONCE];
	Oid role; /* the last that was named, and its name */
	text *role_name;
} FinishedRows;

static const char *const outcome_names[] = {
	[OUTCOME_COMPLETED] = "completed",
	[OUTCOME_EXPIRED] = "expired",
	[OUTCOME_PURGED] = "purged",
	[OUTCOME_MOVED] = "moved",
};

static void
write_rows(Store *store)
{
	FinishedRows *gathered = store->finished;
	MemoryContext caller;
	TimestampTz now;

	caller = MemoryContextSwitchTo(gathered->context);
	now = sbmsg_now();
	for (int i = 0; i < gathered->count; i++)
		sbmsg_row_set_time(gathered->rows[i], COL_FINISHED_AT, now);

	/* The deletion of the messages is in this transaction, and decides on the flush. */
	sbmsg_row_insert_many(store, TABLE_FINISHED, gathered->rows, gathered->count, MAY_SKIP_FLUSH);
	MemoryContextSwitchTo(caller);
	gathered->count = 0;
	gathered->role = InvalidOid;
	gathered->role_name = NULL;
	MemoryContextReset(gathered->context);
}

static FinishedRows *
gathered_of(Store *store)
{
	if (store->finished == NULL)
	{
		store->finished = MemoryContextAllocZero(store->context, sizeof(FinishedRows));
		store->finished->context =
			AllocSetContextCreate(store->context, "sbmsg finished rows", ALLOCSET_DEFAULT_SIZES);
	}
	return store->finished;
}

/* Returns NULL for InvalidOid, and for a role that has been dropped. */
static text *
name_of_role(FinishedRows *gathered, Oid role)
{
	if (role != gathered->role)
	{
		char *name = OidIsValid(role) ? GetUserNameFromId(role, true) : NULL;

		gathered->role = role;
		gathered->role_name = name != NULL ? cstring_to_text(name) : NULL;
	}
	return gathered->role_name;
}

/* Makes the kept columns of a row independent of the buffer that its message was read from. */
static void
copy_kept_columns(Store *store, RowImage row)
{
	TupleDesc descriptor = RelationGetDescr(sbmsg_store_table(store, TABLE_FINISHED));
	const ColumnMap *columns = store->tables[TABLE_FINISHED].columns;

	for (int column = COL_FINISHED_KEPT; column < NUM_FINISHED_COLUMNS; column++)
	{
		Form_pg_attribute type = TupleDescAttr(descriptor, columns->positions[column]);

		if (!row.nulls[column] && !type->attbyval)
			row.values[column] = datumCopy(row.values[column], false, type->attlen);
	}
}

/*
 * Keeps a message whose row this transaction has just deleted for good, if its entity retains.  The
 * role is who did that, or InvalidOid if nobody asked for it.  No message may have its number in
 * that mailbox again.  The row is inserted by the end of the call.
 */
void
sbmsg_finished_record(Store *store, const Entity *entity, const Message *message, Outcome outcome,
					  Oid role)
{
	FinishedRows *gathered;
	MemoryContext caller;
	Message kept;
	RowImage row;

	/* What a topic retains is its log, which a scheduled message has yet to enter. */
	if (likely(entity->retain == 0) || entity->kind == KIND_TOPIC)
		return;
	Assert(MailboxEntity(message->mailbox) == entity->id);
	Assert(sbmsg_subqueue_has_messages(sbmsg_message_subqueue(message)));

	kept = *message;
	kept.mailbox =
		MailboxOf(entity->id, sbmsg_subqueue_receivable(sbmsg_message_subqueue(message)));
	gathered = gathered_of(store);
	if (gathered->count > 0 && gathered->mailbox != kept.mailbox)
		write_rows(store);
	gathered->mailbox = kept.mailbox;

	caller = MemoryContextSwitchTo(gathered->context);
	row = (RowImage){palloc(NUM_FINISHED_COLUMNS * sizeof(Datum)),
					 palloc(NUM_FINISHED_COLUMNS * sizeof(bool))};
	sbmsg_row_set(row, COL_FINISHED_DELIVERY_COUNT, Int32GetDatum(kept.delivery_count), true);
	sbmsg_row_set_pointer(row, COL_FINISHED_OUTCOME, cstring_to_text(outcome_names[outcome]));
	sbmsg_row_set_pointer(row, COL_FINISHED_BY, name_of_role(gathered, role));
	sbmsg_kept_row_encode(&kept, row, COL_FINISHED_KEPT);
	copy_kept_columns(store, row);
	MemoryContextSwitchTo(caller);
	gathered->rows[gathered->count++] = row;

	/* A large body that is not shared is read into memory to be stored again, so one is enough. */
	if (gathered->count == MAX_ROWS_AT_ONCE ||
		(kept.body_id == 0 && kept.size > (int32) TOAST_TUPLE_THRESHOLD))
		write_rows(store);
}

/* Inserts the rows that sbmsg_finished_record() has put aside, and frees their memory. */
void
sbmsg_finished_write_gathered(Store *store)
{
	if (likely(store->finished == NULL))
		return;
	if (store->finished->count > 0)
		write_rows(store);
	MemoryContextDelete(store->finished->context);
	pfree(store->finished);
	store->finished = NULL;
}

/*
 * Deletes a row that has been read, and passes it to sbmsg_finished_record().  Returns false if
 * another transaction got there first.
 */
bool
sbmsg_message_finish(Store *store, const Entity *entity, const Message *row, Outcome outcome,
					 Oid role, OnConflict on_conflict)
{
	if (!sbmsg_message_delete(store, entity, row, on_conflict))
		return false;
	sbmsg_finished_record(store, entity, row, outcome, role);
	return true;
}
