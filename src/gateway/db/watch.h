/*
 * watch.h
 *		Learning that an entity or a session has something.
 */
#ifndef SBMSG_GATEWAY_WATCH_H
#define SBMSG_GATEWAY_WATCH_H

#include "base/failure.h"

typedef struct Watch Watch;

/* None of these may end a watch other than its own, and wake() not even that. */
typedef struct WatchHandler
{
	/* The token to listen with, which is needed again after an outage. */
	const char *(*token)(void *owner);

	/*
	 * There may be something.  Returns true if the owner will look now; else
	 * another is asked, and the owner should look when it can.
	 */
	bool (*wake)(void *owner);

	/* It cannot be started, and is of no more use.  An outage only delays it. */
	void (*refused)(void *owner, const Failure *failure);

	/* Whether a send to the entity is likely to be for the owner.  See watches_note_send(). */
	bool heeds_sends;
} WatchHandler;

/* The session token may be absent.  The owner is woken once the watch is in force. */
extern Watch *watch_start(const char *entity, Bytes session_token, const WatchHandler *handler,
						  void *owner);
extern void watch_end(Watch *watch);

/*
 * Says whether the owner is idle for want of messages, and so counts in sb.stats.waiters.  At first
 * it is not.
 */
extern void watch_set_waiting(Watch *watch, bool is_waiting);

/* There may be more than this owner can take: wakes another. */
extern void watch_pass_on(Watch *watch);

/*
 * This gateway has committed a send to the entity.  The notification has to pass
 * through two processes of the server, so a watcher is woken without waiting for it.
 */
extern void watches_note_send(const char *entity);

/* For the pool. */
extern void watches_notify(const char *channel_name, const char *payload);
extern void watches_restart(void);

#endif
