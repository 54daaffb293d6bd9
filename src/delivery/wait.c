/*
 * wait.c
 *		Sleeping until there is something to receive.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "delivery/client.h"
#include "delivery/wait.h"
#include "notify/waiters.h"
#include "storage/call.h"

/* COMMIT PREPARED wakes nobody. */
#define PREPARED_POLL_INTERVAL MILLISECONDS(100)

/* Covers a wake-up that was lost together with the worker that backs it up. */
#define LONGEST_SLEEP SECONDS(60)

static TimestampTz latest_waiting_statement;

bool
sbmsg_statement_has_waited(void)
{
	return latest_waiting_statement == GetCurrentStatementStartTimestamp();
}

TimestampTz
sbmsg_wakeup_time(const NextWakeup *wakeup, TimestampTz now)
{
	return wakeup->prepared ? Min(wakeup->due, now + PREPARED_POLL_INTERVAL) : wakeup->due;
}

/* The snapshot comes after arming, so a commit is either seen or wakes us. */
static bool
arm_and_look(Waiting *waiting, NextWakeup *wakeup)
{
	Store *store = sbmsg_call_begin(RowExclusiveLock);
	bool found;

	store->may_sleep = waiting->before_sleep == NULL;
	waiting->arm(waiting, store);
	PushActiveSnapshot(sbmsg_latest_snapshot());
	found = waiting->look(waiting, store, wakeup);
	PopActiveSnapshot();
	sbmsg_call_end(store);
	return found;
}

static void
wait_in_rounds(Waiting *waiting, MemoryContext round_context)
{
	uint32 wait_event = WaitEventExtensionNew("SbmsgReceive");

	for (;;)
	{
		NextWakeup wakeup = NO_WAKEUP;
		TimestampTz now;
		TimestampTz wake_at;

		ResetLatch(MyLatch);
		sbmsg_client_check();
		MemoryContextSwitchTo(round_context);
		MemoryContextReset(round_context);
		if (arm_and_look(waiting, &wakeup))
			return;

		now = sbmsg_now();
		if (now >= waiting->deadline)
			return;
		if (waiting->before_sleep != NULL)
			waiting->before_sleep();
		wake_at = Min(waiting->deadline, now + LONGEST_SLEEP);
		wake_at = sbmsg_waiter_plan(Min(wake_at, sbmsg_wakeup_time(&wakeup, now)));
		CHECK_FOR_INTERRUPTS();
		sbmsg_client_sleep(sbmsg_milliseconds_until(wake_at), wait_event);
	}
}

/*
 * What the last "look" allocates lasts as long as the caller's memory context.
 * After an error, the abort callback signs us off.
 */
void
sbmsg_wait_for(Waiting *waiting)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext round_context = AllocSetContextCreate(caller, "sbmsg wait", ALLOCSET_DEFAULT_SIZES);

	latest_waiting_statement = GetCurrentStatementStartTimestamp();
	wait_in_rounds(waiting, round_context);
	sbmsg_waiter_leave();
	MemoryContextSwitchTo(caller);
}
