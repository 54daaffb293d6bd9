/*
 * client.c
 * 		Noticing that the client has gone while a call waits.
 *
 * The server finds a connection closed only when it next reads or writes, which is after the
 * commit.  What a wait had taken by then would reach nobody.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#include "delivery/client.h"

/* From libpq/libpq.h, which cannot be included without the headers of OpenSSL and Kerberos. */
extern PGDLLIMPORT WaitEventSet *FeBeWaitSet;
extern bool pq_check_connection(void);
#define FeBeWaitSetSocketPos 0

/* A background worker has no client, and some systems do not report a closed socket. */
static bool
can_watch_client(void)
{
	return FeBeWaitSet != NULL && WaitEventSetCanReportClosed();
}

/*
 * Checks for interrupts, and ends this process if its client has gone, as
 * client_connection_check_interval would.  May reset the latch.
 */
void
sbmsg_client_check(void)
{
	if (can_watch_client() && !pq_check_connection())
	{
		ClientConnectionLost = true;
		InterruptPending = true;
	}
	CHECK_FOR_INTERRUPTS();
}

/* Sleeps until the latch is set, the time is up or the client goes. */
void
sbmsg_client_sleep(long milliseconds, uint32 wait_event)
{
	WaitEvent event;

	if (!can_watch_client())
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
						 wait_event);
		return;
	}

	/*
	 * Whoever waits on this set says first what they want of the socket, so it need not be put
	 * back.
	 */
	ModifyWaitEvent(FeBeWaitSet, FeBeWaitSetSocketPos, WL_SOCKET_CLOSED, NULL);
	if (WaitEventSetWait(FeBeWaitSet, milliseconds, &event, 1, wait_event) == 1 &&
		(event.events & WL_POSTMASTER_DEATH))
		proc_exit(1);
}
