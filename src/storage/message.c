/*
 * message.c
 *		The rows of the message table: one for each delivered copy.
 *
 * Every write passes through here, and so reaches the observers: the lanes, the counts and the
 * quotas.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "utils/datum.h"

#include "order.h"
#include "schedule/entity.h"
#include "storage/body.h"
#include "storage/cache.h"
#include "storage/columns.h"
#include "storage/message.h"
#include "storage/message_row.h"
#include "storage/row.h"

/* Enough for a page of thin rows in each of a dozen mailboxes. */
#define MAX_GATHERED_ROWS 512

/* A row that has yet to be inserted. */
typedef struct Gathered
{
	const Entity *entity;
	Message message;
	Durability durability;
} Gathered;

bool sbmsg_durable_leases = false;

static MessageObserver *observers;

#define TELL_OBSERVERS(callback, ...) \
	do \
	{ \
		for (const MessageObserver *each = observers; each != NULL; each = each->next) \
		{ \
			if (each->callback != NULL) \
				each->callback(__VA_ARGS__); \
		} \
	} while (0)

/* Adds an observer after those that there are.  Call only while the library is being loaded. */
void
sbmsg_message_observe(MessageObserver *observer)
{
	MessageObserver **link = &observers;

	while (*link != NULL)
		link = &(*link)->next;
	*link = observer;
}

/* Tells the observers that rows have been added to a topic's log.  One may refuse them. */
void
sbmsg_message_report_appended(Store *store, const Entity *topic, TimestampTz first_expiry)
{
	TELL_OBSERVERS(inserted, store, topic);
	TELL_OBSERVERS(appended, topic, first_expiry);
}

/* Tells the observers that what an entity holds outside this table has grown by so many bytes. */
void
sbmsg_message_report_resized(const Entity *entity, int64 bytes)
{
	TELL_OBSERVERS(resized, entity, bytes);
}

/* Reports a new row version, and asks the worker to drain its mailbox if that forwards. */
static void
record_new_version(Store *store, const Entity *entity, const Message *message)
{
	TELL_OBSERVERS(version_added, store, message);
	if (sbmsg_forward_target(entity, sbmsg_message_subqueue(message)) != NULL)
		sbmsg_schedule_drain(message->mailbox);
}

/*
 * Returns the durability of an ordinary write of this row.  The entity is NULL if it has been
 * dropped.
 */
static Durability
durability_of(Store *store, const Entity *entity, const Message *message)
{
	/* A ticket is written because of another row, whose own write decides. */
	if (sbmsg_message_subqueue(message) == SUBQUEUE_TICKET)
		return MAY_SKIP_FLUSH;

	/* Once the commit must flush, the answer changes nothing, so we spare ourselves the lookup. */
	if (store->must_flush || entity == NULL)
		return FLUSH_AT_COMMIT;

	/* A subscription has no "express" setting of its own, and follows its topic's. */
	if (entity->kind == KIND_SUBSCRIPTION)
		entity = sbmsg_cache_entity_by_id(store, entity->root);
	return entity != NULL && entity->express ? MAY_SKIP_FLUSH : FLUSH_AT_COMMIT;
}

/* A lease that a crash undoes costs only another delivery, so by default it is not flushed. */
static Durability
durability_of_lease(void)
{
	return sbmsg_durable_leases ? FLUSH_AT_COMMIT : MAY_SKIP_FLUSH;
}

static void
insert_row(Store *store, const Entity *entity, const Message *message, Durability durability)
{
	Datum values[NUM_MESSAGE_COLUMNS];
	bool nulls[NUM_MESSAGE_COLUMNS];

	sbmsg_message_row_encode(message, (RowImage){values, nulls});
	sbmsg_row_insert(store, TABLE_MESSAGE, (RowImage){values, nulls}, durability);
	record_new_version(store, entity, message);
	TELL_OBSERVERS(inserted, store, entity);
	TELL_OBSERVERS(resized, entity, message->size);
	if (sbmsg_message_is_in_session(message))
		TELL_OBSERVERS(joined_session, store, entity, message);
}

/* Inserts a row into one of the entity's mailboxes.  An observer may refuse it with an error. */
void
sbmsg_message_insert(Store *store, const Entity *entity, const Message *message)
{
	Assert(MailboxEntity(message->mailbox) == entity->id);
	insert_row(store, entity, message, durability_of(store, entity, message));
}

/* Inserts the row of a session's lock.  Like any lease, that need not survive a crash. */
void
sbmsg_message_insert_lease(Store *store, const Entity *entity, const Message *lock)
{
	Assert(lock->mailbox == MailboxOf(entity->id, SUBQUEUE_SESSION_LOCK) && lock->lease.nonce != 0);
	insert_row(store, entity, lock, durability_of_lease());
}

/* Inserts up to MAX_ROWS_AT_ONCE gathered rows, and reports them. */
static void
insert_gathered(Store *store, const ListCell *cells, int count)
{
	Datum values[MAX_ROWS_AT_ONCE][NUM_MESSAGE_COLUMNS];
	bool nulls[MAX_ROWS_AT_ONCE][NUM_MESSAGE_COLUMNS];
	RowImage images[MAX_ROWS_AT_ONCE];
	Durability durability = MAY_SKIP_FLUSH;
	const Entity *reported = NULL;

	for (int i = 0; i < MAX_ROWS_AT_ONCE; i++)
		images[i] = (RowImage){values[i], nulls[i]};
	for (int i = 0; i < count; i++)
	{
		const Gathered *row = lfirst(&cells[i]);

		sbmsg_message_row_encode(&row->message, images[i]);
		if (row->durability == FLUSH_AT_COMMIT)
			durability = FLUSH_AT_COMMIT;
	}
	sbmsg_row_insert_many(store, TABLE_MESSAGE, images, count, durability);
	for (int i = 0; i < count; i++)
	{
		const Gathered *row = lfirst(&cells[i]);

		record_new_version(store, row->entity, &row->message);
		if (row->entity != reported)
			TELL_OBSERVERS(inserted, store, row->entity);
		reported = row->entity;
	}
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	const Message *first = &((const Gathered *) lfirst(a))->message;
	const Message *second = &((const Gathered *) lfirst(b))->message;

	return first->mailbox != second->mailbox
			   ? sbmsg_compare_int64(&first->mailbox, &second->mailbox)
			   : sbmsg_compare_int64(&first->sequence_number, &second->sequence_number);
}

/*
 * Inserts the rows that sbmsg_message_gather() has put aside, if there are any.
 *
 * They go in key order, so that a page has the rows of few mailboxes.  A receiver then reads few
 * pages, and a subscription that lags does not keep the pages of the others from being reused.
 */
void
sbmsg_message_write_gathered(Store *store)
{
	List *gathered = store->gathered;

	if (gathered == NIL)
		return;
	store->gathered = NIL;
	list_sort(gathered, compare_keys);
	for (int done = 0; done < list_length(gathered); done += MAX_ROWS_AT_ONCE)
		insert_gathered(store, list_nth_cell(gathered, done),
						Min(list_length(gathered) - done, MAX_ROWS_AT_ONCE));
	list_free_deep(gathered);
}

/* Rows that are all of one entity gain nothing from waiting for more than fill an insert. */
static bool
has_gathered_enough(const List *gathered)
{
	ListCell *cell;

	if (list_length(gathered) != MAX_ROWS_AT_ONCE)
		return list_length(gathered) == MAX_GATHERED_ROWS;
	foreach(cell, gathered)
	{
		if (((const Gathered *) lfirst(cell))->entity !=
			((const Gathered *) linitial(gathered))->entity)
			return false;
	}
	return true;
}

/*
 * As sbmsg_message_insert(), but the row may be put aside, to be inserted together with others.  A
 * scan or lookup of the message table, or the end of the call, inserts it first.  The row is not
 * copied deeply, so call sbmsg_message_write_gathered() before freeing what the message points to,
 * or the current memory context.
 */
void
sbmsg_message_gather(Store *store, const Entity *entity, const Message *message)
{
	Gathered *row;

	/* A session's rows are scanned right after an arrival, and large rows share no page. */
	if (message->has_session ||
		(message->body_id == 0 && message->size > (int32) TOAST_TUPLE_THRESHOLD))
	{
		sbmsg_message_write_gathered(store);
		sbmsg_message_insert(store, entity, message);
		return;
	}
	row = palloc(sizeof(Gathered));
	*row = (Gathered){entity, *message, durability_of(store, entity, message)};
	store->gathered = lappend(store->gathered, row);
	store->write_gathered = sbmsg_message_write_gathered;
	TELL_OBSERVERS(resized, entity, message->size);
	if (has_gathered_enough(store->gathered))
		sbmsg_message_write_gathered(store);
}

static bool
update_row(Store *store, const Entity *entity, const Message *old, Message *changed,
		   OnConflict on_conflict, Durability durability)
{
	Datum values[NUM_MESSAGE_COLUMNS];
	bool nulls[NUM_MESSAGE_COLUMNS];
	ItemPointerData tid = old->tid;

	Assert(MailboxEntity(old->mailbox) == entity->id &&
		   MailboxEntity(changed->mailbox) == entity->id);
	changed->revision = old->revision + 1;
	changed->is_own = true;
	sbmsg_message_row_encode(changed, (RowImage){values, nulls});
	if (old->is_own)
		CommandCounterIncrement();
	if (!sbmsg_row_update(store, TABLE_MESSAGE, &tid, (RowImage){values, nulls}, on_conflict,
						  durability))
		return false;
	if (old->body_id != 0 && changed->body_id != old->body_id)
		sbmsg_body_release(store, old->body_id);
	TELL_OBSERVERS(version_removed, store, old);
	record_new_version(store, entity, changed);
	if (changed->size != old->size)
		TELL_OBSERVERS(resized, entity, changed->size - old->size);
	if (sbmsg_message_is_in_session(changed) && !sbmsg_message_is_in_session(old))
		TELL_OBSERVERS(joined_session, store, entity, changed);
	return true;
}

/*
 * Replaces a row that has been read with a new version in the same entity, and advances that
 * version's revision.  Returns false if another transaction got there first.
 */
bool
sbmsg_message_update(Store *store, const Entity *entity, const Message *old, Message *changed,
					 OnConflict on_conflict)
{
	return update_row(store, entity, old, changed, on_conflict, durability_of(store, entity, old));
}

/*
 * As sbmsg_message_update(), for taking a lease, which need not survive a crash.  It never waits.
 */
bool
sbmsg_message_take_lease(Store *store, const Entity *entity, const Message *old, Message *leased)
{
	Assert(leased->lease.nonce != 0);
	return update_row(store, entity, old, leased, ON_CONFLICT_SKIP, durability_of_lease());
}

static bool
delete_row(Store *store, const Entity *entity, const Message *message, OnConflict on_conflict)
{
	Assert(entity == NULL || MailboxEntity(message->mailbox) == entity->id);
	if (message->is_own)
		CommandCounterIncrement();
	if (!sbmsg_row_delete(store, TABLE_MESSAGE, message->tid, on_conflict,
						  durability_of(store, entity, message)))
		return false;
	if (entity != NULL)
	{
		TELL_OBSERVERS(version_removed, store, message);
		TELL_OBSERVERS(resized, entity, -message->size);
	}
	return true;
}

/*
 * Deletes a row that has been read, and releases its shared body, which this transaction may pass
 * on to new rows.  The entity is NULL if it has been dropped.  Returns false if another transaction
 * got there first.
 */
bool
sbmsg_message_delete(Store *store, const Entity *entity, const Message *message,
					 OnConflict on_conflict)
{
	if (!delete_row(store, entity, message, on_conflict))
		return false;
	if (message->body_id != 0)
		sbmsg_body_release(store, message->body_id);
	return true;
}

/*
 * As sbmsg_message_delete(), for a message that will not be stored again, unless in the history of
 * an entity that retains.  If nothing else needs its shared body, that goes with it.
 */
bool
sbmsg_message_discard(Store *store, const Entity *entity, const Message *message,
					  OnConflict on_conflict)
{
	if (!message->is_only_copy || !sbmsg_message_is_listed(message) ||
		(entity != NULL && entity->retain != 0))
		return sbmsg_message_delete(store, entity, message, on_conflict);
	if (!delete_row(store, entity, message, on_conflict))
		return false;
	sbmsg_body_delete(store, message->body_id);
	return true;
}
