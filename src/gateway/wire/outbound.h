/*
 * outbound.h
 *		From rows of sb.message to AMQP messages.
 */
#ifndef SBMSG_GATEWAY_OUTBOUND_H
#define SBMSG_GATEWAY_OUTBOUND_H

#include "db/row.h"

/* What to select from sb.receive(), sb.receive_deferred() or sb.peek(). */
#define OUTBOUND_COLUMNS "lock_token, sequence_number, body"
#define OUTBOUND_LOCK_TOKEN 0
#define OUTBOUND_SEQUENCE_NUMBER 1

typedef enum OutboundKind
{
	OUTBOUND_RECEIVED,
	OUTBOUND_PEEKED,
	OUTBOUND_PEEKED_WITHOUT_BODY,
} OutboundKind;

/* Appends the message.  It cannot fail, whatever an SQL caller has stored. */
extern void outbound_encode(GByteArray *out, Row row, OutboundKind kind);

#endif
