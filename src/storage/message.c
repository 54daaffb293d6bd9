/*
 * message.c
 *		The rows of the message table: one for each delivered copy.
 *
 * Every write passes through here, and so reaches the observers: the lanes, the counts
 * and the quotas.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "utils/datum.h"

#include "schedule/entity.h"
#include "storage/body.h"
#include "storage/cache.h"
#include "storage/lookup.h"
#include "storage/message.h"
#include "storage/message_row.h"

typedef struct Gathered
{
	const Entity *entity;
	Message message;
} Gathered;

static MessageObserver *observers;

#define TELL_OBSERVERS(callback, ...)                                                  \
	do                                                                                 \
	{                                                                                  \
		for (const MessageObserver *each = observers; each != NULL; each = each->next) \
		{                                                                              \
			if (each->callback != NULL)                                                \
				each->callback(__VA_ARGS__);                                           \
		}                                                                              \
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

static void
record_new_version(Store *store, const Entity *entity, const Message *message)
{
	TELL_OBSERVERS(version_added, store, message);
	if (sbmsg_forward_target(entity, sbmsg_message_subqueue(message)) != NULL)
		sbmsg_schedule_drain(message->mailbox);
}

/* A subscription is as express as its topic.  A ticket is as durable as its cause. */
static bool
must_flush_after_write(Store *store, const Entity *entity, const Message *message)
{
	if (sbmsg_message_subqueue(message) == SUBQUEUE_TICKET)
		return store->must_flush;
	if (!store->must_flush && entity != NULL && entity->kind == KIND_SUBSCRIPTION)
		entity = sbmsg_entity_by_id(store, entity->root);
	return store->must_flush || entity == NULL || !entity->express;
}

void
sbmsg_message_insert(Store *store, const Entity *entity, const Message *message)
{
	Datum values[NUM_MESSAGE_COLUMNS];
	bool nulls[NUM_MESSAGE_COLUMNS];
	bool must_flush = must_flush_after_write(store, entity, message);

	sbmsg_message_encode(message, (RowImage){values, nulls});
	sbmsg_table_insert(store, TABLE_MESSAGE, values, nulls);
	store->must_flush = must_flush;
	record_new_version(store, entity, message);
	TELL_OBSERVERS(inserted, store, entity);
	TELL_OBSERVERS(resized, entity, message->size);
	if (sbmsg_message_is_in_session(message))
		TELL_OBSERVERS(joined_session, store, entity, message);
}

void
sbmsg_message_write_gathered(Store *store)
{
	List *gathered = store->gathered;
	Datum values[MAX_ROWS_AT_ONCE][NUM_MESSAGE_COLUMNS];
	bool nulls[MAX_ROWS_AT_ONCE][NUM_MESSAGE_COLUMNS];
	RowImage images[MAX_ROWS_AT_ONCE];
	bool must_flush = store->must_flush;

	if (gathered == NIL)
		return;
	store->gathered = NIL;
	for (int i = 0; i < MAX_ROWS_AT_ONCE; i++)
		images[i] = (RowImage){values[i], nulls[i]};
	for (int i = 0; i < list_length(gathered); i++)
		sbmsg_message_encode(&((const Gathered *) list_nth(gathered, i))->message, images[i]);
	sbmsg_table_insert_many(store, TABLE_MESSAGE, images, list_length(gathered));
	store->must_flush = must_flush;
	for (int i = 0; i < list_length(gathered); i++)
	{
		const Gathered *row = list_nth(gathered, i);

		record_new_version(store, row->entity, &row->message);
		if (i == 0 || row->entity != ((const Gathered *) list_nth(gathered, i - 1))->entity)
			TELL_OBSERVERS(inserted, store, row->entity);
	}
	list_free_deep(gathered);
}

/*
 * Inserts a message, perhaps only later together with others.  Call
 * sbmsg_message_write_gathered() before the table is read, and before the current memory
 * context or anything that the message points to is freed.
 */
void
sbmsg_message_gather(Store *store, const Entity *entity, const Message *message)
{
	Gathered *row;

	/* A session is looked at next, and large rows would only take memory. */
	if (message->has_session || message->size > (int32) TOAST_TUPLE_THRESHOLD)
	{
		sbmsg_message_write_gathered(store);
		sbmsg_message_insert(store, entity, message);
		return;
	}
	row = palloc(sizeof(Gathered));
	*row = (Gathered){entity, *message};
	store->gathered = lappend(store->gathered, row);
	store->must_flush = must_flush_after_write(store, entity, message);
	TELL_OBSERVERS(resized, entity, message->size);
	if (list_length(store->gathered) == MAX_ROWS_AT_ONCE)
		sbmsg_message_write_gathered(store);
}

/* Updating and deleting return false if another transaction got there first. */
bool
sbmsg_message_update(Store *store, const Entity *entity, const Message *old,
					 Message *changed, OnConflict on_conflict)
{
	Datum values[NUM_MESSAGE_COLUMNS];
	bool nulls[NUM_MESSAGE_COLUMNS];
	bool must_flush = must_flush_after_write(store, entity, old);

	changed->revision = old->revision + 1;
	changed->is_own = true;
	sbmsg_message_encode(changed, (RowImage){values, nulls});
	if (old->is_own)
		CommandCounterIncrement();
	if (!sbmsg_table_update(store, TABLE_MESSAGE, old->tid, values, nulls, on_conflict))
		return false;
	store->must_flush = must_flush;
	TELL_OBSERVERS(version_removed, store, old);
	record_new_version(store, entity, changed);
	if (changed->lease.nonce != 0)
		sbmsg_lookup_remember(changed->sequence_number, store->tables[TABLE_MESSAGE].last_updated);
	if (changed->size != old->size)
		TELL_OBSERVERS(resized, entity, changed->size - old->size);
	if (sbmsg_message_is_in_session(changed) && !sbmsg_message_is_in_session(old))
		TELL_OBSERVERS(joined_session, store, entity, changed);
	return true;
}

/* The entity is NULL if it has been dropped. */
bool
sbmsg_message_delete(Store *store, const Entity *entity, const Message *message, OnConflict on_conflict)
{
	bool must_flush = must_flush_after_write(store, entity, message);

	if (message->is_own)
		CommandCounterIncrement();
	if (!sbmsg_table_delete(store, TABLE_MESSAGE, message->tid, on_conflict))
		return false;
	if (message->body_id != 0)
		sbmsg_body_release(store, message->body_id, message->sequence_number);
	store->must_flush = must_flush;
	if (entity != NULL)
	{
		TELL_OBSERVERS(version_removed, store, message);
		TELL_OBSERVERS(resized, entity, -message->size);
	}
	return true;
}
