/*
 * cbs.h
 *		The address $cbs, where a client puts its tokens.
 */
#ifndef SBMSG_GATEWAY_CBS_H
#define SBMSG_GATEWAY_CBS_H

#include "amqp/link.h"

extern const LinkKind cbs_kind;

/*
 * Ends the links whose token has run out, or a connection that has long had none, and sets the
 * timer again.
 */
extern void cbs_expire_tokens(Connection *connection);

extern bool refuse_without_token(const char *path, Failure *failure);

#endif
