/*
 * take.c
 *		Receives and settles a handler's messages, one at a time, in one transaction.
 *
 * A session is accepted and closed within the transaction.  So however a worker ends, it leaves no
 * lock to wait out.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "entity/lifetime.h"
#include "handler/demand.h"
#include "handler/take.h"
#include "message/record.h"
#include "message/throttle.h"
#include "session/accept.h"
#include "session/end.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "stream/read.h"

/* A stream has no lock duration to stand in for a timeout.  This is the default of that setting. */
#define STREAM_TIMEOUT SECONDS(60)

/*
 * Opens the store under a new snapshot.  A worker has no statement to give it one, and reading or
 * deleting a toasted value needs it.
 */
static Store *
begin_work(void)
{
	PushActiveSnapshot(GetTransactionSnapshot());
	return sbmsg_call_begin(RowExclusiveLock);
}

static void
end_work(Store *store)
{
	sbmsg_call_end(store);
	PopActiveSnapshot();
}

/* The entity is NULL if it is gone, and is good only until the next store is opened. */
static Address
find_source(Store *store, const Taker *taker)
{
	MailboxId mailbox = taker->row.mailbox;

	return (Address){sbmsg_cache_entity_by_id(store, MailboxEntity(mailbox)),
					 MailboxSubqueue(mailbox)};
}

/* Reads a mailbox's handler, for the length of a transaction.  Returns false if it has none. */
bool
sbmsg_take_begin(Taker *taker, MailboxId mailbox)
{
	Store *store = begin_work();
	bool found;

	*taker = (Taker){0};
	found = sbmsg_handler_row_find(store, mailbox, &taker->row);
	end_work(store);
	return found;
}

/* Catches up with others' changes, and returns true if this worker may call the routine. */
bool
sbmsg_take_can_run(Taker *taker)
{
	HandlerProblem ignored;
	Store *store;
	Address source;
	bool can_run;

	store = begin_work();
	source = find_source(store, taker);
	can_run = source.entity != NULL && !source.entity->receive_disabled &&
			  sbmsg_routine_find(store, &taker->row, source, &taker->routine, &ignored) &&
			  taker->routine.role == GetSessionUserId() &&
			  sbmsg_lifetime_note_use(store, source.entity);
	if (can_run)
	{
		taker->is_stream = sbmsg_address_is_stream(source);
		taker->timeout = taker->row.timeout ? taker->row.timeout : source.entity->lock_duration;
		if (taker->timeout == 0)
			taker->timeout = STREAM_TIMEOUT;
		strlcpy(taker->path, sbmsg_path_of(source), sizeof(taker->path));
	}
	end_work(store);
	return can_run;
}

static HandlerState *
lock_state(const Taker *taker)
{
	SharedKey key = sbmsg_shared_key(taker->row.mailbox);

	return sbmsg_handler_state_lock_existing(&key);
}

static void
consult_state(Taker *taker)
{
	HandlerState *state = lock_state(taker);
	const Blame *blame = sbmsg_handler_state_find_blame(state, taker->identity);

	taker->blame = blame ? *blame : (Blame){0};
	taker->must_commit = sbmsg_handler_state_note_taken(state, taker->identity) || blame != NULL;
	sbmsg_handler_state_unlock(state);
}

/* The value is flat, so it outlasts its row, which the routine may settle. */
static Datum
form_message(const Taker *taker, const Message *message, const MessageStatus *status)
{
	MemoryContext caller = MemoryContextSwitchTo(taker->receiver.store->context);
	TupleDesc type = lookup_rowtype_tupdesc(taker->routine.message_type, -1);
	Datum values[NUM_RECORD_COLUMNS];
	bool nulls[NUM_RECORD_COLUMNS];
	RecordSource source = sbmsg_record_source(taker->receiver.source, type);
	Datum record;

	sbmsg_record_fill((RowImage){values, nulls}, &source, message, status, true);
	record = HeapTupleGetDatum(heap_form_tuple(type, values, nulls));
	ReleaseTupleDesc(type);
	MemoryContextSwitchTo(caller);
	return record;
}

static void
emit(Receiver *receiver, const Message *received, const MessageStatus *received_status)
{
	Taker *taker = (Taker *) receiver;
	const Entity *entity = receiver->source.entity;
	Message message = *received;
	MessageStatus status = *received_status;

	/* A queue's scheduled message is numbered anew each time that its activation is rolled back. */
	if (taker->is_stream)
		taker->identity =
			sbmsg_handler_stream_identity(message.sequence_number, receiver->copy_key);
	else if (receiver->source.subqueue == SUBQUEUE_MAIN)
		taker->identity = sbmsg_message_identity(entity, &message);
	else
		taker->identity = message.sequence_number;
	taker->token = sbmsg_lease_token(&message);
	consult_state(taker);
	taker->is_for_routine = taker->blame.identity == 0;

	/* The blame is a stream's only count of deliveries, and stays until one has succeeded. */
	if (taker->is_stream && taker->blame.identity != 0)
	{
		taker->is_for_routine = taker->blame.failures < entity->max_delivery_count;
		message.failures.last_error = cstring_to_text(taker->blame.error);
		message.delivery_count = taker->blame.failures;
		status.delivery_count = taker->blame.failures + 1;
		if (!taker->is_for_routine)
			sbmsg_stream_dead_letter(
				receiver->store, entity, &message, "MaxDeliveryCountExceeded",
				psprintf("Message could not be consumed after %d delivery attempts.",
						 entity->max_delivery_count));
	}
	if (taker->is_for_routine)
		taker->message = form_message(taker, &message, &status);
}

static bool
receive(Taker *taker, Store *store, Address source, SessionLock *lock, NextWakeup *wakeup)
{
	taker->receiver = (Receiver){
		.store = store,
		.source = source,
		.session_lock = lock,
		.mode = taker->is_stream ? MODE_RECEIVE_AND_DELETE : MODE_PEEK_LOCK,
		.max_messages = 1,
		.counts_own_rollbacks = true,
		.emit = emit,
		.maintenance = CALL_MAINTENANCE,
	};
	sbmsg_receive_next(&taker->receiver, wakeup);
	return taker->receiver.received > 0;
}

/* Returns false if we hold no session.  The routine may have closed the one that we accepted. */
static bool
find_held_session(Taker *taker, Store *store, const Entity *entity, SessionLock *lock)
{
	MessageLookup lookup;
	Message row;

	if (taker->session_id == NULL || entity == NULL)
		return false;
	sbmsg_lookup_open(&lookup, store);
	if (sbmsg_session_lock_find_row(&lookup, entity, taker->session_token.sequence_number, &row))
		*lock = (SessionLock){
			{store, entity, taker->session_id}, taker->session_token, row.lease.until};
	else
		taker->session_id = NULL;
	sbmsg_lookup_close(&lookup);
	return taker->session_id != NULL;
}

static bool
accept_session(Taker *taker, Store *store, Address source, SessionLock *lock, NextWakeup *wakeup)
{
	Maintenance maintenance = CALL_MAINTENANCE;
	bool accepted;

	if (!sbmsg_throttle_allows(source, NULL))
	{
		sbmsg_throttle_await(source, NULL, wakeup);
		return false;
	}
	sbmsg_maintenance_begin_look(&maintenance, store, source.entity, wakeup);
	accepted = sbmsg_accept_next(&maintenance, 0, lock);
	sbmsg_maintenance_end_look(&maintenance);
	if (accepted)
	{
		Size size = VARSIZE_ANY(lock->session.id);

		taker->session_id =
			memcpy(MemoryContextAlloc(TopTransactionContext, size), lock->session.id, size);
		taker->session_token = lock->token;
	}
	return accepted;
}

static bool
receive_by_session(Taker *taker, Store *store, Address source, NextWakeup *wakeup)
{
	SessionLock lock;

	if (find_held_session(taker, store, source.entity, &lock))
	{
		if (receive(taker, store, source, &lock, wakeup))
			return true;
		sbmsg_session_close(&lock);
		taker->session_id = NULL;
	}
	return accept_session(taker, store, source, &lock, wakeup) &&
		   receive(taker, store, source, &lock, wakeup);
}

static bool
is_in_retry_delay(Store *store, Address source, NextWakeup *wakeup)
{
	HandlerState state = sbmsg_handler_state_read(sbmsg_address_mailbox(source));

	return sbmsg_demand_held_until(store, &state, source, wakeup) > store->now;
}

/*
 * Receives one message, which is allocated in the current memory context.  If there is none, it
 * lowers the wake-up and returns false.  Call sbmsg_take_can_run() first.
 */
bool
sbmsg_take_next(Taker *taker, NextWakeup *wakeup)
{
	Store *store = begin_work();
	Address source = find_source(store, taker);
	bool is_taken = false;

	if (source.entity == NULL)
		wakeup->due = store->now;
	else if (sbmsg_address_has_sessions(source))
		is_taken = receive_by_session(taker, store, source, wakeup);
	else if (!taker->is_stream || !is_in_retry_delay(store, source, wakeup))
		is_taken = receive(taker, store, source, NULL, wakeup);
	end_work(store);
	return is_taken;
}

/* Settles the latest message, unless the routine has. */
void
sbmsg_take_settle(Taker *taker, Settlement settlement)
{
	Store *store = begin_work();
	MessageLookup lookup;

	Assert(!taker->is_stream);
	sbmsg_lookup_open(&lookup, store);
	(void) sbmsg_settle_try(&lookup, taker->token, &settlement);
	sbmsg_lookup_close(&lookup);
	end_work(store);
}

/* Closes the session that is held, if any.  Call before the commit. */
void
sbmsg_take_end(Taker *taker)
{
	SessionLock lock;
	Store *store;

	if (taker->session_id == NULL)
		return;
	store = begin_work();
	if (find_held_session(taker, store, find_source(store, taker).entity, &lock))
		sbmsg_session_close(&lock);
	end_work(store);
	taker->session_id = NULL;
}
