/*
 * notify.h
 *		Tells waiters, listeners and the worker that there may be something to do.
 */
#ifndef SBMSG_NOTIFY_NOTIFY_H
#define SBMSG_NOTIFY_NOTIFY_H

#include "shmem/entry.h"

extern void sbmsg_notify_init(void);
extern void sbmsg_notify_session(EntityId entity, const text *session_id);

/* These take an entry that the caller has locked. */
extern void sbmsg_notify_arrivals(SharedEntity *shared, Subqueue subqueue, int64 messages);
extern void sbmsg_notify_listeners(SharedEntity *shared, const text *session_id);
extern void sbmsg_notify_throttled(SharedEntity *shared);
extern void sbmsg_notify_everyone(SharedEntity *shared);

#endif
