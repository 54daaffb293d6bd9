/*
 * receive.c
 *		Handing messages to a receiver.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "delivery/receive.h"
#include "errors.h"
#include "maintenance/retire.h"
#include "message/browse.h"
#include "message/state.h"
#include "notify/listeners.h"
#include "session/accept.h"
#include "session/end.h"
#include "stats/counts.h"
#include "storage/body.h"
#include "storage/call.h"
#include "storage/message.h"

typedef struct Claiming
{
	Maintenance maintenance;
	Receiver *receiver; /* NULL when only probing */
	TimestampTz leased_at;
	bool is_full;
} Claiming;

static void
emit(Receiver *receiver, Message *message, MessageStatus status)
{
	if (message->body_id != 0)
		sbmsg_body_load(receiver->store, message->body_id, &message->content);
	receiver->emit(receiver, message, &status);
	receiver->received++;
	receiver->received_bytes += message->size;
}

static bool
has_enough(const Receiver *receiver)
{
	return receiver->received == receiver->max_messages || (receiver->max_bytes != 0 && receiver->received_bytes >= receiver->max_bytes);
}

static bool
write_claim(Receiver *receiver, const Message *row, Message *delivered, TimestampTz now)
{
	Store *store = receiver->store;
	const Entity *entity = receiver->source.entity;

	if (receiver->mode == MODE_RECEIVE_AND_DELETE)
	{
		sbmsg_lease_clear(delivered);
		return sbmsg_message_delete(store, entity, row, ON_CONFLICT_SKIP);
	}
	if (receiver->session_lock != NULL)
		sbmsg_lease_begin_in_session(delivered, receiver->session_lock->token.sequence_number, receiver->session_lock->until);
	else
		sbmsg_lease_begin(entity, delivered, now, receiver->lock_duration ? receiver->lock_duration : entity->lock_duration);
	return sbmsg_message_take_lease(store, entity, row, delivered);
}

/* Begins a delivery.  "delivered" and "seen" are as sbmsg_state_add_rollbacks() left them. */
static bool
claim(Receiver *receiver, const Message *row, Message delivered, const LedgerEntry *seen, TimestampTz now)
{
	bool is_counted = receiver->source.subqueue == SUBQUEUE_MAIN;
	const SessionLock *lock = receiver->session_lock;

	/* Not sooner, or a receive that waits would keep the lock from lapsing. */
	if (lock != NULL && receiver->received == 0 &&
		!sbmsg_session_lock_pin(receiver->store, lock->session.entity, lock->token.sequence_number))
		sbmsg_session_report_lost();

	if (is_counted && !sbmsg_ledger_claim(receiver->source.entity, row, seen, ++delivered.delivery_count))
		return false;
	if (!write_claim(receiver, row, &delivered, now))
	{
		if (is_counted)
			sbmsg_ledger_unclaim();
		return false;
	}
	if (is_counted)
	{
		sbmsg_ledger_confirm();
		sbmsg_counts_add(receiver->source.entity->id, TOTAL_RECEIVED, 1);
		if (receiver->mode == MODE_RECEIVE_AND_DELETE)
			sbmsg_counts_add(receiver->source.entity->id, TOTAL_COMPLETED, 1);
	}
	emit(receiver, &delivered, sbmsg_state_as_written(&delivered, receiver->store->now));
	return true;
}

static SweepAction
take_message(Sweep *sweep, Message *row)
{
	Claiming *claiming = sweep->state;
	Receiver *receiver = claiming->receiver;
	Message message = *row;
	LedgerEntry seen;
	SweepAction action;
	bool rolled_back;

	if (claiming->is_full)
		return SWEEP_STOP;
	rolled_back = sbmsg_state_add_rollbacks(sweep->entity, &message, &seen);
	if (sbmsg_maintenance_withhold(&claiming->maintenance, sweep, row, &message, &action))
		return action;
	if (receiver == NULL)
	{
		claiming->is_full = true;
		return SWEEP_STOP;
	}

	/* What was rolled back comes alone, so that poison takes no others with it. */
	if (rolled_back && receiver->received > 0)
		return SWEEP_STOP;
	if (receiver->received == 0)
		claiming->leased_at = sbmsg_now();
	if (!claim(receiver, row, message, &seen, claiming->leased_at))
		return SWEEP_KEEP;
	claiming->is_full = rolled_back || has_enough(receiver);
	return SWEEP_TAKEN;
}

/* The lock is NULL if the subqueue has no sessions. */
static bool
sweep_ready(Claiming *claiming, Subqueue subqueue, const SessionLock *lock)
{
	Maintenance *maintenance = &claiming->maintenance;

	/* A waiter must hear that its lock is lost. */
	if (lock != NULL && maintenance->wakeup != NULL && lock->until > maintenance->store->now)
		maintenance->wakeup->due = Min(maintenance->wakeup->due, lock->until);
	return sbmsg_sweep(&(Sweep){maintenance->store, maintenance->entity, lock ? SESSION_LANE : READY_LANE(subqueue),
								take_message, claiming, maintenance->wakeup, lock ? lock->session.id : NULL});
}

/* Finding a message leaves the outlook alone: it is no reason to look again. */
static bool
probe(Maintenance *maintenance, Subqueue subqueue, const SessionLock *lock)
{
	Claiming claiming = {*maintenance};
	NextWakeup before = maintenance->wakeup ? *maintenance->wakeup : NO_WAKEUP;

	sweep_ready(&claiming, subqueue, lock);
	if (claiming.is_full && maintenance->wakeup != NULL)
		*maintenance->wakeup = before;
	maintenance->budget = claiming.maintenance.budget;
	return claiming.is_full;
}

/* Is there a message to receive, or a session to accept?  Retires what is spent ahead of it. */
bool
sbmsg_receive_probe(Maintenance *maintenance, Subqueue subqueue)
{
	if (sbmsg_address_has_sessions((Address){maintenance->entity, subqueue}))
		return sbmsg_accept_probe(maintenance);
	return probe(maintenance, subqueue, NULL);
}

/* The same for a message in a session that is held. */
bool
sbmsg_receive_probe_held(Maintenance *maintenance, const SessionLock *lock)
{
	return probe(maintenance, SUBQUEUE_MAIN, lock);
}

/*
 * Does what the worker may not have got round to.  Whatever is moved stays out
 * of others' reach until we commit, so we move little more than we can use.
 * Returns true if more scheduled messages may be due.
 */
static bool
catch_up(Store *store, Address source, const SessionLock *lock, int wanted, NextWakeup *wakeup)
{
	Maintenance maintenance = {store, source.entity, UNLIMITED, wakeup, lock ? lock->session.id : NULL};

	sbmsg_timers_fire(&maintenance, source.subqueue);
	maintenance.budget = wanted;
	if (source.subqueue == SUBQUEUE_MAIN)
	{
		sbmsg_timers_activate_scheduled(&maintenance);
		return maintenance.budget == 0;
	}
	if (source.subqueue != SUBQUEUE_DEAD)
		return false;

	sbmsg_timers_fire(&maintenance, SUBQUEUE_MAIN);
	sbmsg_timers_expire(&maintenance);
	if (source.entity->requires_session)
	{
		/* One who sleeps on dead letters must not take live sessions along. */
		if (store->may_sleep)
			return false;
		sbmsg_session_end_lapsed_locks(&maintenance);
	}
	sbmsg_receive_probe(&maintenance, SUBQUEUE_MAIN);
	return false;
}

bool
sbmsg_receive_look(Store *store, Address source, NextWakeup *wakeup)
{
	catch_up(store, source, NULL, PROBE_BUDGET, wakeup);
	return sbmsg_receive_probe(&(Maintenance){store, source.entity, UNLIMITED, wakeup}, source.subqueue);
}

bool
sbmsg_receive_look_held(const SessionLock *lock, NextWakeup *wakeup)
{
	Session session = lock->session;

	catch_up(session.store, (Address){session.entity, SUBQUEUE_MAIN}, lock, PROBE_BUDGET, wakeup);
	return probe(&(Maintenance){session.store, session.entity, UNLIMITED, wakeup}, SUBQUEUE_MAIN, lock);
}

/* Delivers the oldest receivable messages that the active snapshot sees. */
void
sbmsg_receive_next(Receiver *receiver, NextWakeup *wakeup)
{
	Address source = receiver->source;
	Claiming claiming = {{receiver->store, source.entity, UNLIMITED, wakeup}, receiver};
	bool more_are_due;
	bool has_backlog;

	/* What we activate may turn out to be waiting for a retry. */
	do
	{
		more_are_due = catch_up(receiver->store, source, receiver->session_lock, receiver->max_messages, wakeup);
		has_backlog = sweep_ready(&claiming, source.subqueue, receiver->session_lock);
	} while (more_are_due && receiver->received == 0 && receiver->session_lock == NULL);

	/* What is left in a held session is no news to those who listen to the entity. */
	if (!has_backlog || receiver->session_lock == NULL)
		sbmsg_listeners_report_backlog(sbmsg_address_mailbox(source), has_backlog);
}

static void
report_not_deferred(Address source, int64 number, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_MESSAGE_NOT_FOUND),
			 errmsg("could not receive deferred message %lld from \"%s\"", (long long) number, sbmsg_path_of(source)),
			 errdetail("%s", detail),
			 errhint("sb.peek() shows which messages are deferred.")));
}

/* Finds a deferred message that can be delivered, or raises an error. */
static void
find_deferred(Receiver *receiver, MessageLookup *lookup, int64 number, Message *row, Message *recalled, LedgerEntry *seen)
{
	Address source = receiver->source;
	TimestampTz now = receiver->store->now;

	if (!sbmsg_lookup_find(lookup, sbmsg_address_mailbox(source), number, row))
		report_not_deferred(source, number, "There is no such message.");
	if (receiver->session_lock != NULL && !sbmsg_message_has_session_id(row, receiver->session_lock->session.id))
		report_not_deferred(source, number, "The message belongs to another session.");
	if (!row->deferred)
		report_not_deferred(source, number, "The message is not deferred.");
	if (sbmsg_message_is_locked(row, now))
		report_not_deferred(source, number, "The message is locked.");

	*recalled = *row;
	sbmsg_state_add_rollbacks(source.entity, recalled, seen);
	if (sbmsg_retire_cause(source.entity, recalled, now) != RETIRE_NOT)
	{
		/* The error would undo our own write, so the worker retires it. */
		sbmsg_ledger_request_retirement(source.entity, row);
		report_not_deferred(source, number,
							row->expires_at <= now ? "The message has expired." : "The message has no deliveries left.");
	}
}

/* Delivers all of the deferred messages, or none.  The numbers are distinct. */
void
sbmsg_receive_numbered(Receiver *receiver, const int64 *numbers, int count)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg deferred", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	MessageLookup lookup;
	LedgerEntry seen;
	Message row;
	Message recalled;

	sbmsg_lookup_open(&lookup, receiver->store);
	caller = MemoryContextSwitchTo(scratch);

	/* A bad number must not count as a rolled-back delivery of the good ones. */
	for (int i = 0; i < count; i++)
		find_deferred(receiver, &lookup, numbers[i], &row, &recalled, &seen);

	for (int i = 0; i < count; i++)
	{
		find_deferred(receiver, &lookup, numbers[i], &row, &recalled, &seen);
		if (!claim(receiver, &row, recalled, &seen, receiver->store->now))
			report_not_deferred(receiver->source, numbers[i], "Another transaction is receiving the message.");
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	sbmsg_lookup_close(&lookup);
	MemoryContextDelete(scratch);
}

/* Shows what the active snapshot sees, and what this transaction has done since. */
void
sbmsg_receive_peek(Receiver *receiver, int64 from_number, text *session_id)
{
	Browser browser = {receiver->store, receiver->source, from_number, session_id};
	const Message *row;
	MessageStatus status;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	sbmsg_browse_open(&browser, GetActiveSnapshot());
	while (!has_enough(receiver) && (row = sbmsg_browse_next(&browser, &status)) != NULL)
	{
		Message message = *row;

		emit(receiver, &message, status);
	}
	sbmsg_browse_close(&browser);
	PopActiveSnapshot();
}
