/*
 * source.h
 *		What a receiver's attach asks of its source, besides the address.
 */
#ifndef SBMSG_GATEWAY_SOURCE_H
#define SBMSG_GATEWAY_SOURCE_H

#include "amqp/address.h"
#include "sql/settlement.h"

#define SESSION_FILTER "com.microsoft:session-filter"

typedef enum SourceUse
{
	SOURCE_TO_CONSUME,
	SOURCE_TO_BROWSE,
	SOURCE_TO_SUBSCRIBE, /* its address is a topic's */
} SourceUse;

/* The path is that of its address. */
extern SourceUse source_use(const AmqpValue *source, const char *path);

/*
 * Fails if the source asks for a way of receiving that is not served.  The path and kind are of its
 * address.  The functions below are for a source that has passed.
 */
extern bool source_check(const AmqpValue *source, const char *path, AddressKind kind,
						 Failure *failure);

/*
 * Whether the source asks for a session.  If so, gives the filter's value, which is a null for any
 * session.
 */
extern bool source_wants_session(const AmqpValue *source, AmqpValue *session_id);

/* A new string, or NULL if it has no JMS selector. */
extern char *source_selector(const AmqpValue *source);

/* Its map of filters, encoded, for an answer that confirms them; absent if it has none. */
extern Bytes source_filters(const AmqpValue *source);

/* Whether it says how to settle what is unsettled when the link ends, and if so how. */
extern bool source_default_outcome(const AmqpValue *source, SettlementKind *kind);

extern bool source_has_capability(const AmqpValue *source, const char *capability);
extern bool source_is_durable(const AmqpValue *source);

#endif
