/*
 * accept.c
 *		Choosing a session, and locking it.
 *
 * The next session is that of the oldest good ticket, so the messages of held sessions are never
 * looked at.  README.md says why no session is forgotten, and why none gets two holders.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/xact.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "errors.h"
#include "history/start.h"
#include "maintenance/timers.h"
#include "message/state.h"
#include "notify/listeners.h"
#include "schedule/status.h"
#include "session/accept.h"
#include "session/end.h"
#include "session/ticket.h"
#include "shmem/transaction.h"
#include "storage/message.h"

#define OWN_WRITES_POLL_INTERVAL MILLISECONDS(100)

/* What stands at the head of a session, once the messages that must be retired are passed. */
typedef enum Head
{
	HEAD_NONE,
	HEAD_READY,
	HEAD_DELAYED,
	HEAD_UNDECIDED /* it depends on an open transaction, or the look was cut short */
} Head;

typedef struct HeadSearch
{
	Maintenance *maintenance;
	Head head;
} HeadSearch;

/* One search through the line of tickets. */
typedef struct SessionSearch
{
	Maintenance *maintenance;
	Duration lock_duration;
	SessionLock *lock;	   /* where to put the lock, or NULL to take none */
	MemoryContext context; /* for its session id */
	bool found;
} SessionSearch;

static SweepAction
stop_at_head(Sweep *sweep, Message *row)
{
	HeadSearch *search = sweep->state;
	Message current = *row;
	LedgerEntry seen;
	SweepAction action;

	sbmsg_state_add_rollbacks(sweep->entity, &current, &seen);
	if (sbmsg_maintenance_withhold(search->maintenance, sweep, row, &current, &action))
	{
		if (action == SWEEP_KEEP_UNTIL)
			search->head = HEAD_DELAYED;
		return action;
	}
	search->head = HEAD_READY;
	return SWEEP_STOP;
}

/* Retires what it can ahead of a session's first message, and says how that one stands. */
static Head
advance_to_head(Maintenance *maintenance, Session session, TimestampTz *delayed_until)
{
	HeadSearch search = {maintenance, HEAD_NONE};
	NextWakeup wakeup = NO_WAKEUP;
	Sweep sweep = {session.store, session.entity, SESSION_LANE, stop_at_head,
				   &search,		  &wakeup,		  session.id};
	bool stopped = sbmsg_sweep(&sweep);

	*delayed_until = sweep.keep_until;
	if ((search.head != HEAD_READY && wakeup.blocked) || (search.head == HEAD_NONE && stopped))
		return HEAD_UNDECIDED;
	return search.head;
}

/* Sets *in_progress_xid to the other transaction that is writing the lock's row, if any. */
static bool
has_lock_row(Session session, TransactionId *in_progress_xid)
{
	SessionRow lock;

	sbmsg_session_row_open(&lock, session, SUBQUEUE_SESSION_LOCK);
	sbmsg_session_row_close(&lock);
	*in_progress_xid = lock.in_progress_xid;
	return lock.exists;
}

/* Deletes the ticket of a session that is held, or has nothing to receive. */
static SweepAction
delete_ticket(Maintenance *maintenance, Session session, const Message *ticket)
{
	if (maintenance->budget <= 0)
		return sbmsg_maintenance_put_off(maintenance);
	if (!sbmsg_message_delete(session.store, session.entity, ticket, ON_CONFLICT_SKIP))
		return SWEEP_KEEP;
	sbmsg_ticket_after_removal(session);
	return sbmsg_maintenance_spend(maintenance, true);
}

/*
 * Takes a session out of the line while its first message waits out a delay.  A new ticket with a
 * timer does that best.  But it would be ours alone for as long as we slept, and it costs a write,
 * so otherwise the lane remembers the time.
 */
static SweepAction
delay_ticket(Maintenance *maintenance, Sweep *sweep, Session session, const Message *ticket,
			 TimestampTz until)
{
	sweep->keep_until = until;
	if (session.store->may_sleep)
		return SWEEP_KEEP_UNTIL;
	if (maintenance->budget <= 0)
		return maintenance->postpones ? SWEEP_KEEP_UNTIL : SWEEP_STOP;
	if (sweep->wakeup != NULL)
		sweep->wakeup->due = Min(sweep->wakeup->due, until);
	if (!sbmsg_message_delete(session.store, session.entity, ticket, ON_CONFLICT_SKIP))
		return SWEEP_KEEP;
	sbmsg_ticket_insert(session, until);
	return sbmsg_maintenance_spend(maintenance, true);
}

/* Exchanges a ticket for a lock.  The key lock keeps another accept from doing so meanwhile. */
static SweepAction
lock_session(SessionSearch *search, Session session, const Message *ticket)
{
	LOCKTAG key = sbmsg_session_key_lock(session);
	TransactionId writer;

	search->found = !has_lock_row(session, &writer) &&
					sbmsg_message_delete(session.store, session.entity, ticket, ON_CONFLICT_SKIP);
	if (search->found)
	{
		MemoryContext scratch = MemoryContextSwitchTo(search->context);

		session.id = sbmsg_message_session_id(ticket);
		MemoryContextSwitchTo(scratch);
		*search->lock = sbmsg_session_lock_insert(session, search->lock_duration);
	}
	sbmsg_key_unlock(&key);
	if (!search->found)
		return SWEEP_KEEP;
	sbmsg_ticket_remove_all(session);
	return SWEEP_TAKEN;
}

static SweepAction
try_ticket(Sweep *sweep, Message *ticket)
{
	SessionSearch *search = sweep->state;
	Maintenance *maintenance = search->maintenance;
	Session session = {sweep->store, sweep->entity, sbmsg_message_session_id(ticket)};
	TimestampTz delayed_until;
	TransactionId writer;

	if (search->found)
		return SWEEP_STOP;
	if (has_lock_row(session, &writer))
		return TransactionIdIsValid(writer) ? SWEEP_KEEP
											: delete_ticket(maintenance, session, ticket);

	switch (advance_to_head(maintenance, session, &delayed_until))
	{
		case HEAD_NONE:
			return delete_ticket(maintenance, session, ticket);
		case HEAD_DELAYED:
			return delay_ticket(maintenance, sweep, session, ticket, delayed_until);
		case HEAD_UNDECIDED:
			return maintenance->budget > 0 || maintenance->postpones ? SWEEP_KEEP : SWEEP_STOP;
		case HEAD_READY:
			break;
	}
	if (search->lock != NULL)
		return lock_session(search, session, ticket);
	search->found = true;
	return SWEEP_STOP;
}

/*
 * Searches the line, and returns true if tickets are left behind the one that it found.
 *
 * A session whose lapsed lock we end stays out of others' reach until we commit.  So we end those
 * one at a time, and only until a session is found.
 */
static bool
search_tickets(SessionSearch *search)
{
	Maintenance *maintenance = search->maintenance;
	NextWakeup *wakeup = maintenance->wakeup;
	NextWakeup before = wakeup ? *wakeup : NO_WAKEUP;

	for (;;)
	{
		bool ended_lock = sbmsg_session_end_next_lapsed_lock(maintenance);
		bool has_more;

		sbmsg_timers_fire(maintenance, SUBQUEUE_TICKET);
		has_more = sbmsg_sweep(&(Sweep){maintenance->store, maintenance->entity,
										READY_LANE(SUBQUEUE_TICKET), try_ticket, search, wakeup});
		if (!search->found && !ended_lock)
			return has_more;

		/*
		 * A sweep that stops asks for another at once, but only one that finds nothing may say
		 * when.
		 */
		if (wakeup != NULL)
			*wakeup = before;
		if (search->found)
			return has_more;
	}
}

/* Returns true if there is a session to accept.  Does the maintenance that an accept would. */
bool
sbmsg_accept_probe(Maintenance *maintenance)
{
	SessionSearch search = {maintenance};

	Assert(maintenance->entity->requires_session);
	search_tickets(&search);
	return search.found;
}

/*
 * Locks the session that has been on offer longest, and returns false if there is none.  A duration
 * of zero is the entity's.  Never waits for a transaction.  Messages are seen through the active
 * snapshot, and the lock's session id is allocated in the current memory context.
 */
bool
sbmsg_accept_next(Maintenance *maintenance, Duration duration, SessionLock *lock)
{
	SessionSearch search = {maintenance, duration, lock, CurrentMemoryContext};
	const Entity *entity = maintenance->entity;
	NextWakeup *wakeup = maintenance->wakeup;
	bool has_more;

	Assert(entity->requires_session);
	if (!sbmsg_start_catch_up(maintenance))
		return false;
	sbmsg_timers_activate_scheduled(
		&(Maintenance){maintenance->store, entity, PROBE_BUDGET, wakeup});
	has_more = search_tickets(&search);

	/* Nobody else can have a session whose rows we have written, so nobody will wake us for it. */
	if (wakeup != NULL && sbmsg_pending_exists(entity->id))
		wakeup->due = Min(wakeup->due, maintenance->store->now + OWN_WRITES_POLL_INTERVAL);
	sbmsg_listeners_report_backlog(MailboxOf(entity->id, SUBQUEUE_MAIN), has_more);
	return search.found;
}

/*
 * Returns true if a transaction has ended.  The worker's are short, and no reason to refuse
 * anybody, so for one of those we wait.
 */
static bool
wait_if_worker(TransactionId xid)
{
	int pid = BackendXidGetPid(SubTransGetTopmostTransaction(xid));
	const char *type = pid != 0 ? GetBackgroundWorkerTypeByPid(pid) : NULL;

	if (type == NULL || strcmp(type, WORKER_TYPE) != 0)
		return !TransactionIdIsInProgress(xid);
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	return true;
}

/*
 * Deletes the session's tickets, unless it finds a good one of this transaction's, and then returns
 * true.  Sets *writer to another transaction that is writing one of them, if there is any.
 */
static bool
delete_older_tickets(Session session, TransactionId *writer)
{
	SnapshotData any_state;
	MessageScan scan;
	Message ticket;
	bool has_own = false;

	*writer = InvalidTransactionId;
	CommandCounterIncrement();
	sbmsg_session_row_scan(&scan, session, SUBQUEUE_TICKET,
						   sbmsg_row_any_state_snapshot(session.store, &any_state));
	while (!has_own && sbmsg_message_scan_next(&scan, &ticket))
	{
		RowState state = sbmsg_message_scan_row_state(&scan);

		if (sbmsg_row_is_dead(state) || TransactionIdIsCurrentTransactionId(state.deleter))
			continue;
		if (state.fate == HEAPTUPLE_DELETE_IN_PROGRESS)
			*writer = state.deleter;
		else if (state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && !ticket.is_own)
			*writer = state.xmin;
		else if (ticket.is_own && ticket.available_at == NEVER)
			has_own = true;
		else if (!sbmsg_message_delete(session.store, session.entity, &ticket, ON_CONFLICT_SKIP))
			*writer = sbmsg_message_scan_row_state(&scan).deleter;
	}
	sbmsg_message_scan_close(&scan);
	return has_own;
}

/*
 * Puts a session at the end of the line, after the caller has removed a message that was waiting
 * out a delay, or has changed that delay.
 *
 * The session's ticket may be waiting for the old time, with a timer or in its lane.  Nobody would
 * meet it until then, so it is deleted here.  The worker may be giving it that timer just now, and
 * is waited for.  A ticket that any other transaction is writing is left as a spare one.
 */
void
sbmsg_accept_offer_anew(Session session)
{
	TransactionId writer;

	do
	{
		if (delete_older_tickets(session, &writer))
			return;
	} while (TransactionIdIsValid(writer) && wait_if_worker(writer));
	sbmsg_ticket_insert(session, NEVER);
}

/*
 * Returns if the session's lock may have gone, having ended it if it had lapsed.  Otherwise
 * refuses.
 */
static void
end_lock_or_refuse(Session session, SessionRow *holder)
{
	bool has_lapsed = holder->row.lease.until <= session.store->now;

	if (TransactionIdIsValid(holder->in_progress_xid)
			? wait_if_worker(holder->in_progress_xid)
			: sbmsg_session_end_if_lapsed(session, &holder->row))
		return;

	/* The worker may have got to the lapsed lock since we looked. */
	if (has_lapsed && !TransactionIdIsValid(holder->in_progress_xid))
	{
		SessionRow again;

		sbmsg_session_row_open(&again, session, SUBQUEUE_SESSION_LOCK);
		sbmsg_session_row_close(&again);
		if (!again.exists ||
			(TransactionIdIsValid(again.in_progress_xid) && wait_if_worker(again.in_progress_xid)))
			return;
	}
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_SESSION_HELD),
			 errmsg("could not accept session \"%s\" of \"%s\": it is locked", text_to_cstring(session.id), session.entity->path),
			 errhint("Try again once its holder has closed it, or its lock has expired.")));
}

/*
 * Locks a session whether or not it has messages, and raises an error if it is held.  A duration of
 * zero is the entity's.
 */
SessionLock
sbmsg_accept_named(Session session, Duration duration)
{
	for (;;)
	{
		LOCKTAG key = sbmsg_session_key_lock(session);
		SessionRow holder;
		SessionLock lock;

		sbmsg_session_row_open(&holder, session, SUBQUEUE_SESSION_LOCK);
		if (!holder.exists)
		{
			sbmsg_session_row_close(&holder);
			lock = sbmsg_session_lock_insert(session, duration);
			sbmsg_key_unlock(&key);
			sbmsg_ticket_remove_all(session);
			return lock;
		}
		sbmsg_key_unlock(&key);
		end_lock_or_refuse(session, &holder);
		sbmsg_session_row_close(&holder);
	}
}
