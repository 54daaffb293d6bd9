/*
 * source.h
 *		What a receiver's attach asks of its source, besides the address.
 */
#ifndef SBMSG_GATEWAY_SOURCE_H
#define SBMSG_GATEWAY_SOURCE_H

#include "amqp/address.h"
#include "wire/value.h"

#define SESSION_FILTER "com.microsoft:session-filter"

/*
 * Fails if the source asks for a way of receiving that is not served.  The path and kind are of its
 * address.
 */
extern bool source_check(const AmqpValue *source, const char *path, AddressKind kind,
						 Failure *failure);

/*
 * Whether the source asks for a session.  If so, gives the filter's value, which is a null for any
 * session.
 */
extern bool source_wants_session(const AmqpValue *source, AmqpValue *session_id);

#endif
