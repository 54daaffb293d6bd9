/*
 * waiters.c
 *		Who sleeps on a mailbox, and how they are told.
 *
 * A waiter arms itself, then looks for messages, then sleeps, so a commit is
 * either seen or sets its latch.  A commit wakes one waiter for each message.
 * One that is woken may never come to receive; so whenever others are left
 * asleep, the worker looks again shortly afterwards.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/memutils.h"

#include "notify/session_set.h"
#include "notify/waiters.h"
#include "schedule/database.h"
#include "schedule/entity.h"

#define FOLLOW_UP_DELAY MILLISECONDS(500)

typedef struct Waiter
{
	Latch *latch;
	int pid;
	Subqueue subqueue;
	uint64 sessions; /* the bits of those that it holds; if any, it wants no other */
	bool woken;
	TimestampTz wake_at; /* when it will look again unasked */
	bool is_throttled;	 /* max_rate refused its latest look */
} Waiter;

/* Our part of an entity's shared entry. */
typedef struct WaiterList
{
	dsa_pointer waiters; /* array of Waiter, oldest first */
	int count;
	int capacity;
	TimestampTz last_left_at;
} WaiterList;

/* This backend's record of a place where it must later sign off. */
typedef struct Registration
{
	SharedKey entity;
	Subqueue subqueue;
	bool is_followed; /* see sbmsg_waiters_follow() */
	bool is_stale;	  /* it is, and the latest look has not asked for that again */
} Registration;

typedef struct Registrations
{
	Registration *items;
	int count;
	int capacity;
} Registrations;

static Subject subject;
static Registrations waiting;

static WaiterList *
list_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

static Waiter *
waiters_of(SharedEntity *shared)
{
	return sbmsg_area_address(list_of(shared)->waiters);
}

static int
find_own_waiter(SharedEntity *shared, Subqueue subqueue)
{
	const Waiter *waiters = waiters_of(shared);

	for (int i = 0; i < list_of(shared)->count; i++)
	{
		if (waiters[i].latch == MyLatch && waiters[i].subqueue == subqueue)
			return i;
	}
	return -1;
}

static void
sign_off_at_exit(int code, Datum argument)
{
	LWLockReleaseAll();
	sbmsg_waiters_leave();
}

/* Makes room beforehand, so that no error can come between joining a list and recording that. */
static void
reserve_registration(void)
{
	int capacity = (waiting.count + 1) * 2;
	Size size = capacity * sizeof(Registration);

	if (waiting.count < waiting.capacity)
		return;
	if (waiting.items == NULL)
		before_shmem_exit(sign_off_at_exit, 0);
	waiting.items =
		waiting.items ? repalloc(waiting.items, size) : MemoryContextAlloc(TopMemoryContext, size);
	waiting.capacity = capacity;
}

/*
 * Joins a mailbox's waiters, or asks to be woken once more.  If a session is given, only its
 * changes wake us.  Call before taking the snapshot of each look, and sbmsg_waiters_leave() at the
 * end.
 */
void
sbmsg_waiters_arm(MailboxId mailbox, const text *session_id)
{
	uint64 sessions = session_id ? sbmsg_session_set_of(session_id) : 0;
	Subqueue subqueue = MailboxSubqueue(mailbox);
	SharedEntity *shared;
	int index;

	Assert(subqueue < NUM_RECEIVABLE_SUBQUEUES);
	reserve_registration();
	shared = sbmsg_shared_lock(MailboxEntity(mailbox));
	index = find_own_waiter(shared, subqueue);
	if (index < 0)
	{
		if (list_of(shared)->count == list_of(shared)->capacity)
		{
			int capacity = Max(list_of(shared)->capacity * 2, 4);

			sbmsg_area_grow_array(&list_of(shared)->waiters,
								  list_of(shared)->count * sizeof(Waiter),
								  capacity * sizeof(Waiter));
			list_of(shared)->capacity = capacity;
		}
		index = list_of(shared)->count++;
		waiting.items[waiting.count++] = (Registration){shared->key, subqueue};
	}
	else
		sessions |= waiters_of(shared)[index].sessions;
	waiters_of(shared)[index] = (Waiter){MyLatch, MyProcPid, subqueue, sessions, false, NEVER};
	sbmsg_shared_unlock(shared);
}

static Registration *
find_registration(MailboxId mailbox)
{
	for (int i = 0; i < waiting.count; i++)
	{
		Registration *place = &waiting.items[i];

		if (place->entity.id == MailboxEntity(mailbox) &&
			place->subqueue == MailboxSubqueue(mailbox) && sbmsg_shared_key_is_ours(&place->entity))
			return place;
	}
	return NULL;
}

/*
 * If this backend waits on a mailbox, has a second one wake it from its next sleep too.  Only the
 * first call of a look arms that, since a later one would erase a wake-up that came in between.
 */
void
sbmsg_waiters_follow(MailboxId awaited, MailboxId followed)
{
	Registration *place = find_registration(followed);

	if (find_registration(awaited) == NULL || (place != NULL && !place->is_stale))
		return;
	sbmsg_waiters_arm(followed, NULL);
	place = find_registration(followed);
	place->is_followed = true;
	place->is_stale = false;
}

/*
 * Call just before sleeping until "wake_at", so that writers of later timers do not disturb us.
 * Returns when to wake instead, which is earlier if a writer has called during our look.  The latch
 * would not tell of that, since any wait for a lock in the look has reset it.
 */
TimestampTz
sbmsg_waiters_plan(TimestampTz wake_at)
{
	for (int i = 0; i < waiting.count; i++)
	{
		Registration *place = &waiting.items[i];
		SharedEntity *shared = place->is_stale ? NULL : sbmsg_shared_lock_existing(&place->entity);
		int index;

		place->is_stale = place->is_followed;
		if (shared == NULL)
			continue;
		index = find_own_waiter(shared, place->subqueue);
		if (index >= 0)
		{
			Waiter *waiter = &waiters_of(shared)[index];

			wake_at = waiter->woken ? DT_NOBEGIN : Min(wake_at, waiter->wake_at);
			waiter->wake_at = wake_at;
		}
		sbmsg_shared_unlock(shared);
	}
	return wake_at;
}

/* Leaves every mailbox that this backend waits on.  It never allocates or fails. */
void
sbmsg_waiters_leave(void)
{
	while (waiting.count > 0)
	{
		const Registration *place = &waiting.items[--waiting.count];
		SharedEntity *shared = sbmsg_shared_lock_existing(&place->entity);
		int index;

		if (shared == NULL)
			continue;
		index = find_own_waiter(shared, place->subqueue);
		if (index >= 0)
		{
			Waiter *waiter = &waiters_of(shared)[index];

			memmove(waiter, waiter + 1, (--list_of(shared)->count - index) * sizeof(Waiter));
			list_of(shared)->last_left_at = sbmsg_now();
		}
		sbmsg_shared_unlock(shared);

		/* If the extension was dropped during the wait, the entry was kept only for our sake. */
		if (!sbmsg_shared_key_is_ours(&place->entity))
			sbmsg_schedule_note_old_installation();
	}
}

/* Wakes one waiter of a locked entry for each new message, those who have waited longest first. */
void
sbmsg_waiters_wake(SharedEntity *shared, Subqueue subqueue, int64 messages)
{
	Waiter *waiters = waiters_of(shared);

	for (int i = 0; i < list_of(shared)->count; i++)
	{
		Waiter *waiter = &waiters[i];

		if (waiter->subqueue != subqueue || waiter->sessions != 0 || waiter->woken)
			continue;
		if (messages-- == 0)
		{
			sbmsg_schedule_entity_locked(shared, sbmsg_now() + FOLLOW_UP_DELAY);
			break;
		}
		waiter->woken = true;
		SetLatch(waiter->latch);
	}
}

/* Wakes all waiters of a locked entry who wait on one of these sessions, given by their bits. */
void
sbmsg_waiters_wake_sessions(SharedEntity *shared, uint64 sessions)
{
	Waiter *waiters = waiters_of(shared);

	for (int i = 0; sessions != 0 && i < list_of(shared)->count; i++)
	{
		if ((waiters[i].sessions & sessions) != 0 && !waiters[i].woken)
		{
			waiters[i].woken = true;
			SetLatch(waiters[i].latch);
		}
	}
}

/* Wakes the waiters of a locked entry who would sleep past a new timer, so that they plan anew. */
void
sbmsg_waiters_replan(SharedEntity *shared, Subqueue subqueue, TimestampTz due)
{
	Waiter *waiters = waiters_of(shared);

	for (int i = 0; i < list_of(shared)->count; i++)
	{
		if (waiters[i].subqueue == subqueue && due < waiters[i].wake_at)
		{
			waiters[i].wake_at = due;
			SetLatch(waiters[i].latch);
		}
	}
}

/* Has every waiter of a locked entry look again. */
void
sbmsg_waiters_wake_all(SharedEntity *shared)
{
	for (int i = 0; i < list_of(shared)->count; i++)
	{
		waiters_of(shared)[i].woken = true;
		SetLatch(waiters_of(shared)[i].latch);
	}
}

/*
 * Notes that a locked entry's max_rate has refused this backend.  Returns how many others it has
 * refused who have waited longer, or zero if this backend is not a waiter.
 */
int
sbmsg_waiters_note_throttled(SharedEntity *shared)
{
	Waiter *waiters = waiters_of(shared);
	int own = find_own_waiter(shared, SUBQUEUE_MAIN);
	int ahead = 0;

	for (int i = 0; i < own; i++)
		ahead += waiters[i].is_throttled;
	if (own >= 0)
		waiters[own].is_throttled = true;
	return ahead;
}

/* Has those waiters of a locked entry look again whom its max_rate has refused. */
void
sbmsg_waiters_wake_throttled(SharedEntity *shared)
{
	Waiter *waiters = waiters_of(shared);

	for (int i = 0; i < list_of(shared)->count; i++)
	{
		if (waiters[i].is_throttled)
		{
			waiters[i].woken = true;
			SetLatch(waiters[i].latch);
		}
	}
}

/* Does a locked entry's subqueue have a waiter for any message, whom nobody has woken? */
bool
sbmsg_waiters_asleep(SharedEntity *shared, Subqueue subqueue)
{
	const Waiter *waiters = waiters_of(shared);

	for (int i = 0; i < list_of(shared)->count; i++)
	{
		if (waiters[i].subqueue == subqueue && waiters[i].sessions == 0 && !waiters[i].woken)
			return true;
	}
	return false;
}

/* Lists the process ids of those who wait on an entity, each once. */
List *
sbmsg_waiters_pids(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock_to_read(entity);
	List *pids = NIL;

	if (shared == NULL)
		return NIL;
	for (int i = 0; i < list_of(shared)->count; i++)
		pids = list_append_unique_int(pids, waiters_of(shared)[i].pid);
	sbmsg_shared_unlock(shared);
	return pids;
}

/* Does anybody wait on a locked entry's entity? */
bool
sbmsg_waiters_exist(SharedEntity *shared)
{
	return list_of(shared)->count > 0;
}

/* Returns when a wait on a locked entry's entity last ended, or zero. */
TimestampTz
sbmsg_waiters_last_left(SharedEntity *shared)
{
	return list_of(shared)->last_left_at;
}

/* A waiter must find out that the extension is gone, and sign off, before the entry can go. */
static bool
still_needs(SharedEntity *shared, Dropped dropped)
{
	if (dropped != DROPPED_EXTENSION)
		return false;
	sbmsg_waiters_wake_all(shared);
	return list_of(shared)->count > 0;
}

static void
release(SharedEntity *shared)
{
	if (DsaPointerIsValid(list_of(shared)->waiters))
		sbmsg_area_free(list_of(shared)->waiters);
}

static void
at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_ABORT)
		sbmsg_waiters_leave();
}

static void
at_subtransaction_abort(SubTransactionId subxact)
{
	sbmsg_waiters_leave();
}

/* Registers the subject. */
void
sbmsg_waiters_init(void)
{
	subject = (Subject){
		.shared_size = sizeof(WaiterList),
		.still_needs = still_needs,
		.release = release,
		.at_transaction_event = at_transaction_event,
		.at_subtransaction_abort = at_subtransaction_abort,
	};
	sbmsg_subject_register(&subject);
}
