/*
 * consumer.h
 *		A link on which a client receives.
 */
#ifndef SBMSG_GATEWAY_CONSUMER_H
#define SBMSG_GATEWAY_CONSUMER_H

#include "amqp/hold.h"

extern const LinkKind consumer_kind;

/* The hold that one of the connection's links has on this session, or NULL. */
extern Hold *consumers_find_hold(const Connection *connection, const char *entity,
								 const char *session_id);

/* The id of the session that the connection's link of this name holds, or NULL. */
extern const char *consumers_find_session(const Connection *connection, const char *entity,
										  const char *link_name);

#endif
