/*
 * published.c
 *		The rows of each topic's log, and how they are added and deleted.
 *
 * A sender draws its numbers and inserts its rows under a lock on the topic, which it releases at
 * once.  So rows enter the index in the order of their numbers, though they may commit in any, and
 * a reader that has met some row has met every earlier one.  stream/README.md builds on that.
 */
#include "postgres.h"

#include "access/xact.h"

#include "storage/body.h"
#include "storage/columns.h"
#include "storage/kept_row.h"
#include "storage/key_lock.h"
#include "storage/message.h"
#include "storage/published.h"
#include "storage/row.h"
#include "storage/sequence.h"

/* A row that has yet to be numbered and inserted. */
typedef struct Appended
{
	const Entity *topic;
	LogRow row;
} Appended;

/*
 * Returns the name by which readers know this transaction, which is the first number that it has
 * drawn for any log.  Unlike a transaction id, that means the same in a restored database.
 */
static int64
own_name(int64 number)
{
	static FullTransactionId named;
	static int64 name;
	FullTransactionId current = GetTopFullTransactionId();

	if (!FullTransactionIdEquals(named, current))
		name = number;
	named = current;
	return name;
}

static LOCKTAG
lock_end(Store *store, EntityId topic)
{
	return sbmsg_key_lock(store, (RowKey){TABLE_PUBLISHED, topic, ""});
}

static void
encode_row(const LogRow *row, RowImage image)
{
	sbmsg_row_set(image, COL_PUBLISHED_SENDER, Int64GetDatum(row->sender), true);
	sbmsg_row_set(image, COL_PUBLISHED_NEWEST_SUBSCRIPTION, Int64GetDatum(row->newest_subscription),
				  true);
	sbmsg_row_set_time(image, COL_PUBLISHED_RETAINED_AT, row->retained_at);
	sbmsg_row_set(image, COL_PUBLISHED_FOR_STREAMS, BoolGetDatum(row->is_for_streams), true);
	sbmsg_kept_row_encode(&row->message, image, COL_PUBLISHED_KEPT);
}

/* Fills in a row from the slot that a scan has just fetched.  Its pointers lead into the buffer. */
void
sbmsg_log_row_read(TupleTableSlot *slot, LogRow *row)
{
	RowImage image = {slot->tts_values, slot->tts_isnull};

	sbmsg_kept_row_read(slot, COL_PUBLISHED_KEPT, &row->message);
	row->sender = DatumGetInt64(image.values[COL_PUBLISHED_SENDER]);
	row->newest_subscription = DatumGetInt64(image.values[COL_PUBLISHED_NEWEST_SUBSCRIPTION]);
	row->retained_at = sbmsg_row_number_or(image, COL_PUBLISHED_RETAINED_AT, NEVER);
	row->is_for_streams = DatumGetBool(image.values[COL_PUBLISHED_FOR_STREAMS]);
}

/* Numbers and inserts those of the rows that are for one topic, and returns the others. */
static List *
write_rows_of(Store *store, const Entity *topic, List *rows)
{
	Datum values[MAX_ROWS_AT_ONCE][NUM_PUBLISHED_COLUMNS];
	bool nulls[MAX_ROWS_AT_ONCE][NUM_PUBLISHED_COLUMNS];
	RowImage images[MAX_ROWS_AT_ONCE];
	Durability durability = topic->express ? MAY_SKIP_FLUSH : FLUSH_AT_COMMIT;
	TimestampTz first_expiry = NEVER;
	int wanted = 0;
	int count = 0;
	int64 first_number;
	LOCKTAG lock;
	ListCell *cell;

	/* Other senders queue for the lock, so what can be done without it comes first. */
	(void) GetCurrentTransactionId();
	foreach(cell, rows)
		wanted += ((const Appended *) lfirst(cell))->topic == topic;

	lock = lock_end(store, topic->id);
	first_number = sbmsg_sequence_next_numbers(wanted);
	foreach(cell, rows)
	{
		Appended *appended = lfirst(cell);
		LogRow *row = &appended->row;

		if (appended->topic != topic)
			continue;
		row->message.sequence_number = first_number + count;
		row->sender = own_name(first_number);
		first_expiry = Min(first_expiry, row->message.expires_at);
		images[count] = (RowImage){values[count], nulls[count]};
		encode_row(row, images[count++]);
		pfree(appended);
		rows = foreach_delete_current(rows, cell);
	}
	if (count == 1)
		sbmsg_row_insert(store, TABLE_PUBLISHED, images[0], durability);
	else
		sbmsg_row_insert_many(store, TABLE_PUBLISHED, images, count, durability);
	sbmsg_key_unlock(&lock);
	sbmsg_message_report_appended(store, topic, first_expiry);
	return rows;
}

/* Inserts the rows that sbmsg_log_append() has put aside, if there are any. */
void
sbmsg_log_write_gathered(Store *store)
{
	List *rows = store->appended;

	store->appended = NIL;
	while (rows != NIL)
		rows = write_rows_of(store, ((const Appended *) linitial(rows))->topic, rows);
}

/*
 * Adds a row to a topic's log, and gives it its number and sender.  The row may be put aside, and
 * is not copied deeply, so call sbmsg_log_write_gathered() before freeing what it points to, or the
 * current memory context.  Other senders wait while it is inserted, so a large body should be
 * shared.
 */
void
sbmsg_log_append(Store *store, const Entity *topic, const LogRow *row)
{
	Appended *appended = palloc(sizeof(Appended));

	Assert(topic->kind == KIND_TOPIC);
	*appended = (Appended){topic, *row};
	appended->row.message.mailbox = MailboxOf(topic->id, SUBQUEUE_MAIN);
	store->appended = lappend(store->appended, appended);
	if (row->is_for_streams)
		sbmsg_message_report_resized(topic, row->message.size);
	if (list_length(store->appended) == MAX_ROWS_AT_ONCE)
		sbmsg_log_write_gathered(store);
}

/* Returns a number above those of all the rows of a topic's log, and below all that will follow. */
int64
sbmsg_log_end(Store *store, EntityId topic)
{
	LOCKTAG lock = lock_end(store, topic);
	int64 number = sbmsg_sequence_next_number();

	sbmsg_key_unlock(&lock);
	return number;
}

/*
 * Deletes a row that has been read, and releases its shared body.  Returns false if another
 * transaction got there first.  If a crash undoes this, the row is only deleted again.
 */
bool
sbmsg_log_delete(Store *store, const LogRow *row)
{
	if (!sbmsg_row_delete(store, TABLE_PUBLISHED, row->message.tid, ON_CONFLICT_SKIP,
						  MAY_SKIP_FLUSH))
		return false;
	if (row->message.body_id != 0)
		sbmsg_body_release(store, row->message.body_id);
	return true;
}
