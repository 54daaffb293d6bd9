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

#include "shmem/listeners.h"
#include "shmem/session_lanes.h"
#include "shmem/waiters.h"

#define FOLLOW_UP_DELAY MILLISECONDS(500)

typedef struct Waiter
{
	Latch *latch;
	int pid;
	Subqueue subqueue;
	uint64 sessions; /* the bits of those that it holds; if any, it wants no other */
	bool woken;
	TimestampTz wake_at; /* when it will look again unasked */
} Waiter;

/* This backend's record of a place where it must later sign off. */
typedef struct Registration
{
	SharedKey entity;
	Subqueue subqueue;
} Registration;

typedef struct Registrations
{
	Registration *items;
	int count;
	int capacity;
} Registrations;

static Registrations waiting;

static Waiter *
waiters_of(const EntityHints *hints)
{
	return dsa_get_address(sbmsg_area(), hints->waiters);
}

static int
find_own_waiter(const EntityHints *hints, Subqueue subqueue)
{
	const Waiter *waiters = waiters_of(hints);

	for (int i = 0; i < hints->waiter_count; i++)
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
	sbmsg_waiter_leave();
}

static void
reserve_registration(void)
{
	int capacity = (waiting.count + 1) * 2;
	Size size = capacity * sizeof(Registration);

	if (waiting.count < waiting.capacity)
		return;
	if (waiting.items == NULL)
		before_shmem_exit(sign_off_at_exit, 0);
	waiting.items = waiting.items ? repalloc(waiting.items, size) : MemoryContextAlloc(TopMemoryContext, size);
	waiting.capacity = capacity;
}

/* Joins a mailbox's waiters, or asks to be woken once more.  The session may be NULL. */
void
sbmsg_waiter_arm(MailboxId mailbox, const text *session_id)
{
	uint64 sessions = session_id ? sbmsg_session_bit(session_id) : 0;
	Subqueue subqueue = MailboxSubqueue(mailbox);
	EntityHints *hints;
	int index;

	reserve_registration();
	hints = sbmsg_hints_lock(MailboxEntity(mailbox));
	index = find_own_waiter(hints, subqueue);
	if (index < 0)
	{
		if (hints->waiter_count == hints->waiter_capacity)
		{
			int capacity = Max(hints->waiter_capacity * 2, 4);

			sbmsg_area_grow_array(&hints->waiters, hints->waiter_count * sizeof(Waiter), capacity * sizeof(Waiter));
			hints->waiter_capacity = capacity;
		}
		index = hints->waiter_count++;
		waiting.items[waiting.count++] = (Registration){hints->key, subqueue};
	}
	else
		sessions |= waiters_of(hints)[index].sessions;
	waiters_of(hints)[index] = (Waiter){MyLatch, MyProcPid, subqueue, sessions, false, NEVER};
	sbmsg_hints_unlock(hints);
}

/*
 * Tells writers that timers from this time on need not disturb us.  Returns an
 * earlier time if one has called meanwhile: a wait for a lock resets the latch.
 */
TimestampTz
sbmsg_waiter_plan(TimestampTz wake_at)
{
	for (int i = 0; i < waiting.count; i++)
	{
		EntityHints *hints = sbmsg_hints_lock_existing(&waiting.items[i].entity);
		int index;

		if (hints == NULL)
			continue;
		index = find_own_waiter(hints, waiting.items[i].subqueue);
		if (index >= 0)
		{
			Waiter *waiter = &waiters_of(hints)[index];

			wake_at = waiter->woken ? DT_NOBEGIN : Min(wake_at, waiter->wake_at);
			waiter->wake_at = wake_at;
		}
		sbmsg_hints_unlock(hints);
	}
	return wake_at;
}

void
sbmsg_waiter_leave(void)
{
	while (waiting.count > 0)
	{
		const Registration *place = &waiting.items[--waiting.count];
		EntityHints *hints = sbmsg_hints_lock_existing(&place->entity);
		int index;

		if (hints == NULL)
			continue;
		index = find_own_waiter(hints, place->subqueue);
		if (index >= 0)
		{
			Waiter *waiter = &waiters_of(hints)[index];

			memmove(waiter, waiter + 1, (--hints->waiter_count - index) * sizeof(Waiter));
			hints->last_used = sbmsg_now();
		}
		sbmsg_hints_unlock(hints);
	}
}

/* Wakes the longest sleepers, one for each message that became receivable. */
void
sbmsg_waiters_wake(EntityHints *hints, Subqueue subqueue, int64 messages)
{
	Waiter *waiters = waiters_of(hints);

	for (int i = 0; i < hints->waiter_count; i++)
	{
		Waiter *waiter = &waiters[i];

		if (waiter->subqueue != subqueue || waiter->sessions != 0 || waiter->woken)
			continue;
		if (messages-- == 0)
		{
			sbmsg_hints_need_worker(hints, sbmsg_now() + FOLLOW_UP_DELAY);
			break;
		}
		waiter->woken = true;
		SetLatch(waiter->latch);
	}
}

/* Wakes all who wait on or listen to one of these sessions, given by their bits. */
void
sbmsg_waiters_wake_holders(EntityHints *hints, uint64 sessions)
{
	Waiter *waiters = waiters_of(hints);

	sbmsg_listeners_announce_sessions(hints, sessions);
	for (int i = 0; sessions != 0 && i < hints->waiter_count; i++)
	{
		if ((waiters[i].sessions & sessions) != 0 && !waiters[i].woken)
		{
			waiters[i].woken = true;
			SetLatch(waiters[i].latch);
		}
	}
}

/* Rouses those who would sleep through a new timer. */
void
sbmsg_waiters_replan(EntityHints *hints, Subqueue subqueue, TimestampTz due)
{
	Waiter *waiters = waiters_of(hints);

	for (int i = 0; i < hints->waiter_count; i++)
	{
		if (waiters[i].subqueue == subqueue && due < waiters[i].wake_at)
		{
			waiters[i].wake_at = due;
			SetLatch(waiters[i].latch);
		}
	}
}

/* Has every waiter look again. */
void
sbmsg_waiters_rouse(EntityHints *hints)
{
	for (int i = 0; i < hints->waiter_count; i++)
	{
		waiters_of(hints)[i].woken = true;
		SetLatch(waiters_of(hints)[i].latch);
	}
}

bool
sbmsg_waiters_asleep(const EntityHints *hints, Subqueue subqueue)
{
	const Waiter *waiters = waiters_of(hints);

	for (int i = 0; i < hints->waiter_count; i++)
	{
		if (waiters[i].subqueue == subqueue && waiters[i].sessions == 0 && !waiters[i].woken)
			return true;
	}
	return false;
}

List *
sbmsg_waiter_pids(EntityId entity)
{
	EntityHints *hints = sbmsg_hints_lock_to_read(entity);
	List *pids = NIL;

	if (hints == NULL)
		return NIL;
	for (int i = 0; i < hints->waiter_count; i++)
		pids = list_append_unique_int(pids, waiters_of(hints)[i].pid);
	sbmsg_hints_unlock(hints);
	return pids;
}

/* Waiters, listeners and the worker all look again. */
void
sbmsg_waiters_wake_everyone(EntityHints *hints)
{
	sbmsg_waiters_rouse(hints);
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		sbmsg_listeners_announce(hints, subqueue);
	sbmsg_hints_need_worker(hints, DT_NOBEGIN);
}

/* The entity has been altered or dropped. */
void
sbmsg_waiters_reconfigured(EntityHints *hints)
{
	hints->reconfigured = true;
	hints->usage.known = false;
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		hints->audience.told[subqueue] = CLOSURE_NONE;
	sbmsg_listeners_announce_sessions(hints, ALL_SESSIONS);
	hints->last_used = sbmsg_now();
	sbmsg_waiters_wake_everyone(hints);
}
