/*
 * message.c
 *		The rows of the message table: one for each delivered copy.
 *
 * Every write passes through here, and so reaches the lanes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "row_image.h"
#include "shmem/effects.h"
#include "store/body.h"
#include "store/cache.h"
#include "store/message.h"

/* Bounds the dead rows that one step through a series may have to pass. */
#define SERIES_REACH 128

enum
{
	COLUMN_MAILBOX,
	COLUMN_SEQUENCE_NUMBER,
	COLUMN_ENQUEUED_SEQUENCE_NUMBER,
	COLUMN_ENQUEUED_AT,
	COLUMN_REVISION,
	COLUMN_DELIVERY_COUNT,
	COLUMN_SIZE,
	COLUMN_HOP_COUNT,
	COLUMN_DEFERRED,
	COLUMN_AVAILABLE_AT,
	COLUMN_TIMER_AT,
	COLUMN_EXPIRES_AT,
	COLUMN_SCHEDULED_AT,
	COLUMN_BODY_ID,
	COLUMN_SESSION_LOCK,
	COLUMN_LOCK_NONCE,
	COLUMN_LOCKED_UNTIL,
	COLUMN_LOCK_MICROSECONDS,
	COLUMN_LOCKED_BY,
	COLUMN_LAST_ERROR,
	COLUMN_DEAD_LETTER_REASON,
	COLUMN_DEAD_LETTER_DESCRIPTION,
	COLUMN_DEAD_LETTER_SOURCE,
	COLUMN_FIRST_FIELD,
	COLUMN_PROPERTIES = COLUMN_FIRST_FIELD + NUM_TEXT_FIELDS,
	COLUMN_PROPERTY_TYPES,
	COLUMN_ENVELOPE,
	COLUMN_BODY,
	COLUMN_BODY_BYTES,
	NUM_COLUMNS
};

const char *const sbmsg_state_names[NUM_MESSAGE_STATES] = {
	[MESSAGE_ACTIVE] = "active",
	[MESSAGE_LOCKED] = "locked",
	[MESSAGE_SCHEDULED] = "scheduled",
	[MESSAGE_DEFERRED] = "deferred"};

/* The view sb.messages says the same in SQL. */
MessageState
sbmsg_message_state(const Message *message, TimestampTz now)
{
	if (sbmsg_message_is_locked(message, now))
		return MESSAGE_LOCKED;
	if (message->deferred)
		return MESSAGE_DEFERRED;
	if (sbmsg_message_subqueue(message) == SUBQUEUE_SCHEDULED ||
		(message->available_at != NEVER && message->available_at > now))
		return MESSAGE_SCHEDULED;
	return MESSAGE_ACTIVE;
}

/*
 * A number that stays with a message even if a receiver activates it, which
 * renumbers it, and then rolls back.
 */
int64
sbmsg_message_identity(const Entity *entity, const Message *message)
{
	bool activated_in_place = entity->kind == KIND_QUEUE && message->scheduled_at != NEVER && message->hop_count == 0;

	return activated_in_place ? message->enqueued_sequence_number : message->sequence_number;
}

static int64
number_or(const TupleTableSlot *row, int column, int64 if_null)
{
	return row->tts_isnull[column] ? if_null : DatumGetInt64(row->tts_values[column]);
}

static void *
pointer_or_null(const TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? NULL : DatumGetPointer(row->tts_values[column]);
}

void
sbmsg_message_read(TupleTableSlot *row, Message *message)
{
	const Datum *values = row->tts_values;
	Content *content = &message->content;

	message->mailbox = DatumGetInt64(values[COLUMN_MAILBOX]);
	message->sequence_number = DatumGetInt64(values[COLUMN_SEQUENCE_NUMBER]);
	message->enqueued_sequence_number = DatumGetInt64(values[COLUMN_ENQUEUED_SEQUENCE_NUMBER]);
	message->enqueued_at = DatumGetTimestampTz(values[COLUMN_ENQUEUED_AT]);
	message->revision = DatumGetInt32(values[COLUMN_REVISION]);
	message->delivery_count = DatumGetInt32(values[COLUMN_DELIVERY_COUNT]);
	message->size = DatumGetInt32(values[COLUMN_SIZE]);
	message->hop_count = DatumGetInt16(values[COLUMN_HOP_COUNT]);
	message->deferred = DatumGetBool(values[COLUMN_DEFERRED]);
	message->available_at = number_or(row, COLUMN_AVAILABLE_AT, NEVER);
	message->expires_at = number_or(row, COLUMN_EXPIRES_AT, NEVER);
	message->scheduled_at = number_or(row, COLUMN_SCHEDULED_AT, NEVER);
	message->body_id = number_or(row, COLUMN_BODY_ID, 0);
	message->has_session = !row->tts_isnull[COLUMN_SESSION_LOCK];

	message->lease = (Lease){0};
	if (!row->tts_isnull[COLUMN_LOCK_NONCE])
		message->lease = (Lease){
			.nonce = DatumGetInt64(values[COLUMN_LOCK_NONCE]),
			.until = DatumGetTimestampTz(values[COLUMN_LOCKED_UNTIL]),
			.duration = DatumGetInt64(values[COLUMN_LOCK_MICROSECONDS]),
			.session_lock = number_or(row, COLUMN_SESSION_LOCK, 0),
			.pid = DatumGetInt32(values[COLUMN_LOCKED_BY]),
			.is_unindexed = row->tts_isnull[COLUMN_TIMER_AT] && !message->has_session};

	message->troubles = (Troubles){
		.last_error = pointer_or_null(row, COLUMN_LAST_ERROR),
		.dead_letter_reason = pointer_or_null(row, COLUMN_DEAD_LETTER_REASON),
		.dead_letter_description = pointer_or_null(row, COLUMN_DEAD_LETTER_DESCRIPTION),
		.dead_letter_source = pointer_or_null(row, COLUMN_DEAD_LETTER_SOURCE)};

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		content->fields[field] = pointer_or_null(row, COLUMN_FIRST_FIELD + field);
	content->properties.values = pointer_or_null(row, COLUMN_PROPERTIES);
	content->properties.types = pointer_or_null(row, COLUMN_PROPERTY_TYPES);
	content->envelope = pointer_or_null(row, COLUMN_ENVELOPE);
	content->body_is_binary = !row->tts_isnull[COLUMN_BODY_BYTES];
	content->body = pointer_or_null(row, content->body_is_binary ? COLUMN_BODY_BYTES : COLUMN_BODY);

	message->tid = row->tts_tid;
	message->is_own = TransactionIdIsCurrentTransactionId(sbmsg_row_xmin(row));
}

static void *
detoasted(void *value)
{
	return value ? pg_detoast_datum(value) : NULL;
}

/* Makes the fields and properties readable; the body and envelope are left. */
void
sbmsg_message_detoast(Message *message)
{
	Content *content = &message->content;

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		content->fields[field] = detoasted(content->fields[field]);
	content->properties.values = detoasted(content->properties.values);
	content->properties.types = detoasted(content->properties.types);
}

/* A readable copy. */
text *
sbmsg_message_session_id(const Message *message)
{
	return DatumGetTextPCopy(PointerGetDatum(message->content.fields[FIELD_SESSION_ID]));
}

bool
sbmsg_message_has_session_id(const Message *message, const text *session_id)
{
	const text *actual = message->content.fields[FIELD_SESSION_ID];

	return actual != NULL && datum_image_eq(PointerGetDatum(actual), PointerGetDatum(session_id), false, -1);
}

static bool
has_timer(const Message *message)
{
	return message->available_at != NEVER && !message->lease.is_unindexed && !sbmsg_message_is_in_session(message);
}

static void
encode(const Message *message, RowImage row)
{
	const Content *content = &message->content;
	const struct varlena *body = message->body_id == 0 ? content->body : NULL;
	bool leased = message->lease.nonce != 0;

	sbmsg_put(row, COLUMN_MAILBOX, Int64GetDatum(message->mailbox), true);
	sbmsg_put(row, COLUMN_SEQUENCE_NUMBER, Int64GetDatum(message->sequence_number), true);
	sbmsg_put(row, COLUMN_ENQUEUED_SEQUENCE_NUMBER, Int64GetDatum(message->enqueued_sequence_number), true);
	sbmsg_put_time(row, COLUMN_ENQUEUED_AT, message->enqueued_at);
	sbmsg_put(row, COLUMN_REVISION, Int32GetDatum(message->revision), true);
	sbmsg_put(row, COLUMN_DELIVERY_COUNT, Int32GetDatum(message->delivery_count), true);
	sbmsg_put(row, COLUMN_SIZE, Int32GetDatum(message->size), true);
	sbmsg_put(row, COLUMN_HOP_COUNT, Int16GetDatum(message->hop_count), true);
	sbmsg_put(row, COLUMN_DEFERRED, BoolGetDatum(message->deferred), true);
	sbmsg_put_time(row, COLUMN_AVAILABLE_AT, message->available_at);
	sbmsg_put_time(row, COLUMN_TIMER_AT, has_timer(message) ? message->available_at : NEVER);
	sbmsg_put_time(row, COLUMN_EXPIRES_AT, message->expires_at);
	sbmsg_put_time(row, COLUMN_SCHEDULED_AT, message->scheduled_at);
	sbmsg_put(row, COLUMN_BODY_ID, Int64GetDatum(message->body_id), message->body_id != 0);
	sbmsg_put(row, COLUMN_SESSION_LOCK, Int64GetDatum(message->lease.session_lock), message->has_session);
	sbmsg_put(row, COLUMN_LOCK_NONCE, Int64GetDatum(message->lease.nonce), leased);
	sbmsg_put(row, COLUMN_LOCKED_UNTIL, TimestampTzGetDatum(message->lease.until), leased);
	sbmsg_put(row, COLUMN_LOCK_MICROSECONDS, Int64GetDatum(message->lease.duration), leased);
	sbmsg_put(row, COLUMN_LOCKED_BY, Int32GetDatum(message->lease.pid), leased);
	sbmsg_put_pointer(row, COLUMN_LAST_ERROR, message->troubles.last_error);
	sbmsg_put_pointer(row, COLUMN_DEAD_LETTER_REASON, message->troubles.dead_letter_reason);
	sbmsg_put_pointer(row, COLUMN_DEAD_LETTER_DESCRIPTION, message->troubles.dead_letter_description);
	sbmsg_put_pointer(row, COLUMN_DEAD_LETTER_SOURCE, message->troubles.dead_letter_source);
	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		sbmsg_put_pointer(row, COLUMN_FIRST_FIELD + field, content->fields[field]);
	sbmsg_put_pointer(row, COLUMN_PROPERTIES, content->properties.values);
	sbmsg_put_pointer(row, COLUMN_PROPERTY_TYPES, content->properties.types);
	sbmsg_put_pointer(row, COLUMN_ENVELOPE, content->envelope);
	sbmsg_put_pointer(row, COLUMN_BODY, content->body_is_binary ? NULL : body);
	sbmsg_put_pointer(row, COLUMN_BODY_BYTES, content->body_is_binary ? body : NULL);
}

LaneKey
sbmsg_message_key(const Message *message, LaneId lane)
{
	if (LaneIsReady(lane))
		return (LaneKey){0, message->sequence_number};
	return (LaneKey){lane == EXPIRY_LANE ? message->expires_at : message->available_at, message->sequence_number};
}

typedef void (*LaneEffectRecorder)(EntityId entity, LaneId lane, LaneKey key);

/* A message with a timer reaches its ready lane once that timer has fired. */
static void
record_in_lanes(const Message *message, bool timer_has_fired, LaneEffectRecorder record)
{
	EntityId entity = MailboxEntity(message->mailbox);
	Subqueue subqueue = sbmsg_message_subqueue(message);

	if (has_timer(message))
		record(entity, TIMER_LANE(subqueue), sbmsg_message_key(message, TIMER_LANE(subqueue)));
	if (message->deferred || subqueue >= NUM_READY_LANES)
		return;
	if ((message->available_at == NEVER || timer_has_fired) && !sbmsg_message_is_in_session(message))
		record(entity, READY_LANE(subqueue), sbmsg_message_key(message, READY_LANE(subqueue)));
	if (message->expires_at != NEVER && subqueue == SUBQUEUE_MAIN)
		record(entity, EXPIRY_LANE, sbmsg_message_key(message, EXPIRY_LANE));
}

static bool
is_in_session_lane(const Message *message)
{
	return sbmsg_message_is_in_session(message) && message->lease.nonce == 0 && !message->deferred;
}

/* A row counts in the state that it was written in, whatever time has done since. */
static void
record_in_gauges(const Message *message, int sign)
{
	EntityId entity = MailboxEntity(message->mailbox);
	Subqueue subqueue = sbmsg_message_subqueue(message);

	sbmsg_effect_count(entity, GAUGE_BYTES, (int64) sign * message->size);
	if (sbmsg_subqueue_has_messages(subqueue))
		sbmsg_effect_count(entity, sbmsg_gauge_for(subqueue, sbmsg_message_state(message, DT_NOBEGIN)), sign);
}

/* A sleeper may reach the ready lane at any time before we end. */
static void
record_old_version(Store *store, const Message *message)
{
	record_in_lanes(message, message->available_at <= store->now || message->lease.is_unindexed, sbmsg_effect_deleted);
	record_in_gauges(message, -1);
	if (is_in_session_lane(message) || sbmsg_message_subqueue(message) == SUBQUEUE_SESSION_LOCK)
		sbmsg_effect_on_session(MailboxEntity(message->mailbox), sbmsg_message_session_id(message));
}

static void
record_new_version(Store *store, const Entity *entity, const Message *message)
{
	record_in_lanes(message, false, sbmsg_effect_inserted);
	record_in_gauges(message, 1);
	if (is_in_session_lane(message))
		sbmsg_effect_inserted_in_session(entity->id, sbmsg_message_session_id(message), sbmsg_message_key(message, SESSION_LANE));
	if (message->lease.is_unindexed)
		sbmsg_effect_sleeper(entity->id, sbmsg_message_key(message, READY_LANE(SUBQUEUE_MAIN)), message->lease.until, store->now);
	if (sbmsg_forward_target(entity, sbmsg_message_subqueue(message)) != NULL)
		sbmsg_effect_awaits_drain(message->mailbox);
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
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	bool must_flush = must_flush_after_write(store, entity, message);

	encode(message, (RowImage){values, nulls});
	sbmsg_table_insert(store, TABLE_MESSAGE, values, nulls);
	store->must_flush = must_flush;
	record_new_version(store, entity, message);
	sbmsg_effect_resized(entity->root, message->size);
}

/* Updating and deleting return false if another transaction got there first. */
bool
sbmsg_message_update(Store *store, const Entity *entity, const Message *old,
					 Message *changed, OnConflict on_conflict)
{
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	bool must_flush = must_flush_after_write(store, entity, old);

	changed->revision = old->revision + 1;
	changed->is_own = true;
	encode(changed, (RowImage){values, nulls});
	if (old->is_own)
		CommandCounterIncrement();
	if (!sbmsg_table_update(store, TABLE_MESSAGE, old->tid, values, nulls, on_conflict))
		return false;
	store->must_flush = must_flush;
	record_old_version(store, old);
	record_new_version(store, entity, changed);
	if (changed->size != old->size)
		sbmsg_effect_resized(entity->root, changed->size - old->size);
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
		record_old_version(store, message);
		sbmsg_effect_resized(entity->root, -message->size);
	}
	return true;
}

/* Scans a mailbox in order of sequence number. */
void
sbmsg_message_cursor_open(IndexCursor *cursor, Store *store, Snapshot snapshot, MailboxId mailbox, int64 from_number)
{
	sbmsg_cursor_open(cursor, store, INDEX_MESSAGE_NUMBER, snapshot);
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, mailbox);
	sbmsg_cursor_where(cursor, 2, BTGreaterEqualStrategyNumber, from_number);
}

/* Limits a scan of the primary key to all the mailboxes of one entity. */
void
sbmsg_message_where_entity(IndexCursor *cursor, EntityId entity)
{
	sbmsg_cursor_where(cursor, 1, BTGreaterEqualStrategyNumber, MailboxOf(entity, 0));
	sbmsg_cursor_where(cursor, 1, BTLessStrategyNumber, MailboxOf(entity + 1, 0));
}

bool
sbmsg_message_next(IndexCursor *cursor, Message *message)
{
	if (!sbmsg_cursor_next(cursor))
		return false;
	sbmsg_message_read(cursor->row, message);
	return true;
}

void
sbmsg_finder_open(MessageFinder *finder, Store *store)
{
	sbmsg_cursor_open(&finder->quick, store, INDEX_MESSAGE_NUMBER, SnapshotSelf);
	finder->careful_is_open = false;
	finder->last_wanted = 0;
	finder->at_mailbox = 0;
}

/* Backward, since later versions tend to lie later in the table. */
static bool
find_with(IndexCursor *cursor, MailboxId mailbox, int64 number, Message *message)
{
	sbmsg_cursor_restart(cursor);
	cursor->direction = BackwardScanDirection;
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, mailbox);
	sbmsg_cursor_where(cursor, 2, BTEqualStrategyNumber, number);
	return sbmsg_message_next(cursor, message);
}

/* In a series, the next message is usually the next row of the same scan. */
static bool
find_in_series(MessageFinder *finder, MailboxId mailbox, int64 number, Message *message)
{
	IndexCursor *cursor = &finder->quick;
	bool found = finder->at_mailbox == mailbox && finder->at_number < number &&
				 sbmsg_message_next(cursor, message) && message->sequence_number == number;

	if (!found)
	{
		sbmsg_cursor_restart(cursor);
		sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, mailbox);
		sbmsg_cursor_where(cursor, 2, BTGreaterEqualStrategyNumber, number);
		sbmsg_cursor_where(cursor, 2, BTLessEqualStrategyNumber, Max(number, Min(finder->last_wanted, number + SERIES_REACH)));
		found = sbmsg_message_next(cursor, message) && message->sequence_number == number;
	}
	finder->at_mailbox = found ? mailbox : 0;
	finder->at_number = number;
	return found;
}

/*
 * SnapshotSelf takes no predicate locks, so serializable consumers do not
 * conflict over index pages.  But it can miss both versions of a row whose
 * update commits during the scan, so a miss is checked under a real snapshot.
 */
bool
sbmsg_finder_find(MessageFinder *finder, MailboxId mailbox, int64 number, Message *message)
{
	MemoryContext caller;

	if (finder->last_wanted != 0 ? find_in_series(finder, mailbox, number, message) : find_with(&finder->quick, mailbox, number, message))
		return true;

	if (finder->careful_is_open)
		sbmsg_cursor_close(&finder->careful);
	caller = MemoryContextSwitchTo(finder->quick.row->tts_mcxt);
	sbmsg_cursor_open(&finder->careful, finder->quick.store, INDEX_MESSAGE_NUMBER, sbmsg_latest_snapshot());
	MemoryContextSwitchTo(caller);
	finder->careful_is_open = true;
	return find_with(&finder->careful, mailbox, number, message);
}

void
sbmsg_finder_close(MessageFinder *finder)
{
	if (finder->careful_is_open)
		sbmsg_cursor_close(&finder->careful);
	sbmsg_cursor_close(&finder->quick);
}
