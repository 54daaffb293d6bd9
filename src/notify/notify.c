/*
 * notify.c
 *		Tells waiters, listeners and the worker that there may be something to do.
 */
#include "postgres.h"

#include "notify/listen.h"
#include "notify/listeners.h"
#include "notify/notify.h"
#include "notify/session_set.h"
#include "notify/waiters.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"

/* Our part of a transaction's changes is the set of sessions whose receivers should look again. */
static Subject subject;

/* Notes that whoever waits on this session must look again, however this transaction ends. */
void
sbmsg_notify_session(EntityId entity, const text *session_id)
{
	uint64 *sessions = sbmsg_pending_part(sbmsg_pending_for(entity), &subject);

	*sessions |= sbmsg_session_set_of(session_id);
}

/* Says that this many messages in a locked entry's subqueue have become receivable. */
void
sbmsg_notify_arrivals(SharedEntity *shared, Subqueue subqueue, int64 messages)
{
	sbmsg_waiters_wake(shared, subqueue, messages);
	sbmsg_listeners_announce(shared, subqueue);
}

/* Has the worker look on behalf of those who listen to a session, or if NULL to the main mailbox.
 */
void
sbmsg_notify_listeners(SharedEntity *shared, const text *session_id)
{
	if (session_id != NULL)
		sbmsg_listeners_announce_sessions(shared, sbmsg_session_set_of(session_id));
	else
		sbmsg_listeners_announce(shared, SUBQUEUE_MAIN);
}

/* Says that a locked entry's max_rate allows a delivery sooner than those whom it refused expect.
 */
void
sbmsg_notify_throttled(SharedEntity *shared)
{
	sbmsg_waiters_wake_throttled(shared);
	sbmsg_listeners_announce(shared, SUBQUEUE_MAIN);
	sbmsg_listeners_announce_sessions(shared, ALL_SESSIONS);
}

/* Has a locked entry's waiters and listeners, and the worker, all look again. */
void
sbmsg_notify_everyone(SharedEntity *shared)
{
	sbmsg_waiters_wake_all(shared);
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		sbmsg_listeners_announce(shared, subqueue);
	sbmsg_schedule_entity_locked(shared, AT_ONCE);
}

static void
merge(void *outer, const void *inner)
{
	*(uint64 *) outer |= *(const uint64 *) inner;
}

static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	uint64 sessions = *(uint64 *) sbmsg_pending_part(pending, &subject);

	sbmsg_listeners_announce_sessions(shared, sessions);

	/*
	 * The end of a prepared transaction runs no callback, and so wakes nobody.  Everybody must look
	 * now, find that it is prepared, and poll until it has ended.
	 */
	if (event == XACT_EVENT_PREPARE)
		sbmsg_notify_everyone(shared);
	else
		sbmsg_waiters_wake_sessions(shared, sessions);
}

/* Registers the subjects of this folder. */
void
sbmsg_notify_init(void)
{
	sbmsg_listen_init();
	sbmsg_listeners_init();
	sbmsg_waiters_init();
	subject = (Subject){
		.reconfigured = sbmsg_notify_everyone,
		.pending_size = sizeof(uint64),
		.merge = merge,
		.apply = apply,
	};
	sbmsg_subject_register(&subject);
}
