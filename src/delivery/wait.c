/*
 * wait.c
 *		Sleeping until there is something to receive.
 *
 * A call that waits has this loop:
 *
 *		sbmsg_wait_begin(&wait, deadline);
 *		while (!look(..., &wait.wakeup) && !sbmsg_wait_is_over(&wait))
 *			sbmsg_wait_sleep(&wait);
 *		sbmsg_wait_end(&wait);
 *
 * Each look opens the store, resolves its paths afresh, calls sbmsg_waiters_arm() for each mailbox,
 * and only then takes a new snapshot.  A commit that the snapshot misses therefore finds the waiter
 * armed, and sets its latch.  The look closes the store again, so no table is locked in a sleep.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "delivery/client.h"
#include "delivery/wait.h"
#include "notify/waiters.h"

/* COMMIT PREPARED runs no callback of ours, so one who waits for it has to poll. */
#define PREPARED_POLL_INTERVAL MILLISECONDS(100)

/* The worker makes up for a lost wake-up.  This bounds the delay should there be no worker. */
#define LONGEST_SLEEP SECONDS(60)

static TimestampTz latest_waiting_statement;

/* Has the current statement, or an earlier one of the same query string, begun a wait? */
bool
sbmsg_wait_occurred_in_statement(void)
{
	return latest_waiting_statement == GetCurrentStatementStartTimestamp();
}

/* Returns when to look again, which is soon if the look met a prepared transaction. */
TimestampTz
sbmsg_wakeup_time(const NextWakeup *wakeup, TimestampTz now)
{
	return wakeup->prepared ? Min(wakeup->due, now + PREPARED_POLL_INTERVAL) : wakeup->due;
}

/* The latch is reset ahead of the look, so a wake-up that comes during it is not lost. */
static void
prepare_look(Wait *wait)
{
	ResetLatch(MyLatch);
	sbmsg_client_check();
	MemoryContextSwitchTo(wait->look_context);
	MemoryContextReset(wait->look_context);
	wait->wakeup = NO_WAKEUP;
}

/* Begins a wait, and switches to a memory context that each sleep resets. */
void
sbmsg_wait_begin(Wait *wait, TimestampTz deadline)
{
	*wait = (Wait){.deadline = deadline, .caller_context = CurrentMemoryContext};
	wait->look_context =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg wait", ALLOCSET_DEFAULT_SIZES);
	latest_waiting_statement = GetCurrentStatementStartTimestamp();
	prepare_look(wait);
}

/*
 * Sleeps until another look may be of use, or until the deadline.  The caller must have closed its
 * store.  Frees what the last look allocated.
 */
void
sbmsg_wait_sleep(Wait *wait)
{
	TimestampTz now = sbmsg_now();
	TimestampTz wake_at = Min(wait->deadline, now + LONGEST_SLEEP);

	wake_at = sbmsg_waiters_plan(Min(wake_at, sbmsg_wakeup_time(&wait->wakeup, now)));
	CHECK_FOR_INTERRUPTS();
	sbmsg_client_sleep(sbmsg_milliseconds_until(wake_at), WaitEventExtensionNew("SbmsgReceive"));
	prepare_look(wait);
}

/*
 * Signs the waiter off, as the abort callback does after an error.  What the last look allocated
 * lasts as long as the caller's memory context, which becomes the current one again.
 */
void
sbmsg_wait_end(Wait *wait)
{
	sbmsg_waiters_leave();
	MemoryContextSwitchTo(wait->caller_context);
}
