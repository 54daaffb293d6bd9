/*
 * accept.c
 *		Choosing a session, and locking it.
 *
 * The next session is that of the oldest good ticket, so the messages of held
 * sessions are never looked at.  storage/session_row.c says why none is forgotten.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "errors.h"
#include "message/state.h"
#include "notify/listeners.h"
#include "schedule/status.h"
#include "session/accept.h"
#include "session/end.h"
#include "session/ticket.h"
#include "shmem/transaction.h"
#include "storage/message.h"

#define OWN_WRITES_POLL_INTERVAL MILLISECONDS(100)

/* What a session's first message allows. */
typedef enum Prospect
{
	PROSPECT_NONE,
	PROSPECT_READY,
	PROSPECT_DELAYED,
	PROSPECT_UNDECIDED /* an open transaction is involved */
} Prospect;

typedef struct Inspection
{
	Maintenance *maintenance;
	Prospect prospect;
} Inspection;

typedef struct Choosing
{
	Maintenance *maintenance;
	Duration duration;
	SessionLock *lock; /* NULL when only probing */
	MemoryContext context;
	bool is_done;
} Choosing;

static SweepAction
inspect_message(Sweep *sweep, Message *row)
{
	Inspection *inspection = sweep->state;
	Message message = *row;
	LedgerEntry seen;
	SweepAction action;

	sbmsg_state_add_rollbacks(sweep->entity, &message, &seen);
	if (sbmsg_maintenance_withhold(inspection->maintenance, sweep, row, &message, &action))
	{
		if (action == SWEEP_KEEP_UNTIL)
			inspection->prospect = PROSPECT_DELAYED;
		return action;
	}
	inspection->prospect = PROSPECT_READY;
	return SWEEP_STOP;
}

/* Retires the spent messages at the head of a session, and judges the next. */
static Prospect
inspect(Maintenance *maintenance, Session session, TimestampTz *delayed_until)
{
	Inspection inspection = {maintenance, PROSPECT_NONE};
	NextWakeup wakeup = NO_WAKEUP;
	Sweep sweep = {session.store, session.entity, SESSION_LANE, inspect_message, &inspection, &wakeup, session.id};
	bool stopped = sbmsg_sweep(&sweep);

	*delayed_until = sweep.keep_until;
	if (inspection.prospect != PROSPECT_READY && wakeup.blocked)
		return PROSPECT_UNDECIDED;
	if (inspection.prospect == PROSPECT_NONE && stopped)
		return PROSPECT_UNDECIDED;
	return inspection.prospect;
}

static bool
has_lock_row(Session session, bool *is_undecided)
{
	SessionRow lock;

	sbmsg_session_row_open(&lock, session, SUBQUEUE_SESSION_LOCK);
	sbmsg_session_row_close(&lock);
	*is_undecided = TransactionIdIsValid(lock.in_progress_xid);
	return lock.exists;
}

static SweepAction
discard(Choosing *choosing, Session session, const Message *ticket, TimestampTz replace_at)
{
	if (choosing->maintenance->budget <= 0)
		return SWEEP_STOP;
	if (!sbmsg_message_delete(session.store, session.entity, ticket, ON_CONFLICT_SKIP))
		return SWEEP_KEEP;
	if (replace_at != NEVER)
		sbmsg_ticket_insert(session, replace_at);
	else
		sbmsg_ticket_after_removal(session);
	return sbmsg_maintenance_spend(choosing->maintenance, true);
}

static SweepAction
redeem(Choosing *choosing, Session session, const Message *ticket)
{
	LOCKTAG key = sbmsg_session_key_lock(session);
	bool is_undecided;

	choosing->is_done = !has_lock_row(session, &is_undecided) &&
						sbmsg_message_delete(session.store, session.entity, ticket, ON_CONFLICT_SKIP);
	if (choosing->is_done)
	{
		MemoryContext scratch = MemoryContextSwitchTo(choosing->context);

		session.id = sbmsg_message_session_id(ticket);
		MemoryContextSwitchTo(scratch);
		*choosing->lock = sbmsg_session_lock_insert(session, choosing->duration);
	}
	sbmsg_key_unlock(&key);
	if (choosing->is_done)
		sbmsg_ticket_remove_all(session);
	return choosing->is_done ? SWEEP_TAKEN : SWEEP_KEEP;
}

static SweepAction
try_ticket(Sweep *sweep, Message *ticket)
{
	Choosing *choosing = sweep->state;
	Session session = {sweep->store, sweep->entity, sbmsg_message_session_id(ticket)};
	TimestampTz delayed_until;
	bool is_undecided;

	if (choosing->is_done)
		return SWEEP_STOP;
	if (has_lock_row(session, &is_undecided))
		return is_undecided ? SWEEP_KEEP : discard(choosing, session, ticket, NEVER);

	switch (inspect(choosing->maintenance, session, &delayed_until))
	{
		case PROSPECT_NONE:
			return discard(choosing, session, ticket, NEVER);
		case PROSPECT_DELAYED:
			/* A new ticket would be ours alone for as long as we slept. */
			sweep->keep_until = delayed_until;
			if (sweep->store->may_sleep)
				return SWEEP_KEEP_UNTIL;
			sweep->wakeup->due = Min(sweep->wakeup->due, delayed_until);
			return discard(choosing, session, ticket, delayed_until);
		case PROSPECT_UNDECIDED:
			return choosing->maintenance->budget > 0 ? SWEEP_KEEP : SWEEP_STOP;
		case PROSPECT_READY:
			break;
	}
	if (choosing->lock != NULL)
		return redeem(choosing, session, ticket);
	choosing->is_done = true;
	return SWEEP_STOP;
}

/*
 * Lapsed locks are ended one at a time, and only until a session is found, since
 * each stays out of others' reach until we commit.
 */
static bool
choose(Choosing *choosing)
{
	Maintenance *maintenance = choosing->maintenance;
	NextWakeup before = maintenance->wakeup ? *maintenance->wakeup : NO_WAKEUP;
	Maintenance one_lock = *maintenance;
	NextWakeup wakeup;
	bool has_more;

	do
	{
		wakeup = before;
		one_lock.wakeup = &wakeup;
		one_lock.budget = 1;
		sbmsg_session_end_lapsed_locks(&one_lock);
		sbmsg_timers_fire(&one_lock, SUBQUEUE_TICKET);
		has_more = sbmsg_sweep(&(Sweep){maintenance->store, maintenance->entity, READY_LANE(SUBQUEUE_TICKET), try_ticket, choosing, &wakeup});
	} while (!choosing->is_done && one_lock.budget == 0 && --maintenance->budget > 0);

	/* Finding a session is no reason to look again. */
	if (maintenance->wakeup != NULL && !choosing->is_done)
		*maintenance->wakeup = wakeup;
	return has_more;
}

/* Is there a session to accept? */
bool
sbmsg_accept_probe(Maintenance *maintenance)
{
	Choosing choosing = {maintenance};

	choose(&choosing);
	return choosing.is_done;
}

bool
sbmsg_accept_next(Maintenance *maintenance, Duration duration, SessionLock *lock)
{
	Choosing choosing = {maintenance, duration, lock, CurrentMemoryContext};
	bool has_more;

	sbmsg_timers_activate_scheduled(&(Maintenance){maintenance->store, maintenance->entity, PROBE_BUDGET, maintenance->wakeup});
	has_more = choose(&choosing);

	/* Nobody else can have a session whose rows we have written, nor will wake us for it. */
	if (maintenance->wakeup != NULL && sbmsg_pending_exists(maintenance->entity->id))
		maintenance->wakeup->due = Min(maintenance->wakeup->due, maintenance->store->now + OWN_WRITES_POLL_INTERVAL);
	sbmsg_listeners_report_backlog(MailboxOf(maintenance->entity->id, SUBQUEUE_MAIN), has_more);
	return choosing.is_done;
}

/* The worker's transactions are short, and no reason to refuse anybody. */
static bool
waited_for_worker(TransactionId xid)
{
	int pid = BackendXidGetPid(SubTransGetTopmostTransaction(xid));
	const char *type = pid != 0 ? GetBackgroundWorkerTypeByPid(pid) : NULL;

	if (type == NULL || strcmp(type, WORKER_TYPE) != 0)
		return !TransactionIdIsInProgress(xid);
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	return true;
}

/* Ends the session's lock if it has lapsed, and refuses the caller otherwise. */
static void
make_room(Session session, SessionRow *holder)
{
	bool has_lapsed = holder->row.lease.until <= session.store->now;

	if (TransactionIdIsValid(holder->in_progress_xid) ? waited_for_worker(holder->in_progress_xid) : sbmsg_session_end_if_lapsed(session, &holder->row))
		return;

	/* The worker may have got to the lapsed lock since we looked. */
	if (has_lapsed && !TransactionIdIsValid(holder->in_progress_xid))
	{
		SessionRow again;

		sbmsg_session_row_open(&again, session, SUBQUEUE_SESSION_LOCK);
		sbmsg_session_row_close(&again);
		if (!again.exists || (TransactionIdIsValid(again.in_progress_xid) && waited_for_worker(again.in_progress_xid)))
			return;
	}
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_SESSION_HELD),
			 errmsg("could not accept session \"%s\" of \"%s\": it is locked", text_to_cstring(session.id), session.entity->path),
			 errhint("Try again once its holder has closed it, or its lock has expired.")));
}

/* Locks a session whether or not it has messages. */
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
		make_room(session, &holder);
		sbmsg_session_row_close(&holder);
	}
}
