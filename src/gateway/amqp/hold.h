/*
 * hold.h
 *		A receiving link's hold on a session.
 */
#ifndef SBMSG_GATEWAY_HOLD_H
#define SBMSG_GATEWAY_HOLD_H

#include "amqp/link.h"

typedef struct Hold Hold;

/*
 * Locks the session, or for a null the next that is offered, and then opens the link; or else ends
 * it.
 */
extern Hold *hold_start(Link *link, const AmqpValue *session_id, void (*opened)(Link *link));

/* Unlocks it, after the link's other jobs. */
extern void hold_end(Hold *hold);
extern void hold_free(Hold *hold);

/* Absent unless the session is held; given an id, unless it is that one. */
extern Bytes hold_token(const Hold *hold, const char *session_id);

/* NULL unless a session is held. */
extern const char *hold_session_id(const Hold *hold);

extern void hold_renewed(Hold *hold, int64_t milliseconds_left);

/* For when the database has said that the lock is gone.  The link is ended shortly. */
extern void hold_lost(Hold *hold);

#endif
