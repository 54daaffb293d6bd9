/*
 * tie.h
 *		A link's hold on a temporary entity, or on a subscription that it has asked for.
 */
#ifndef SBMSG_GATEWAY_TIE_H
#define SBMSG_GATEWAY_TIE_H

#include "amqp/link.h"

/* Every generated path is below this one, so this is what a token must cover. */
#define TEMPORARY_PATH "temporary"

typedef struct Tie Tie;

/* Called once, unless the link ends first.  Its path is then that of the entity. */
typedef void (*TieCallback)(Link *link);

/* Makes a temporary queue or topic, or else ends the link. */
extern Tie *tie_to_temporary(Link *link, bool is_topic, TieCallback callback);

/* Makes or joins a subscription of the topic at the link's path, or else ends the link. */
extern Tie *tie_to_subscription(Link *link, TieCallback callback);

/* For a LinkKind's end() and destroy(). */
extern void tie_end(Tie *tie);
extern void tie_free(Tie *tie);

/* Whether the path is of a temporary entity that this connection made, or is below one. */
extern bool ties_include(const Connection *connection, const char *path);

/* The connection that listens is new, and so every tie has been lost. */
extern void ties_restart(void);

#endif
