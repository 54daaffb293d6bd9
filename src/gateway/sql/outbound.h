/*
 * outbound.h
 *		From rows of sb.message to AMQP messages.
 */
#ifndef SBMSG_GATEWAY_OUTBOUND_H
#define SBMSG_GATEWAY_OUTBOUND_H

#include "db/row.h"
#include "wire/dialect.h"

/* What to select from sb.receive(), sb.receive_deferred() or sb.peek(). */
#define OUTBOUND_COLUMNS OUTBOUND_COLUMNS_WITH("state")
#define OUTBOUND_COLUMNS_WITH(state) \
	"lock_token, sequence_number, enqueued_sequence_number, entity, " state ", delivery_count, " \
	"enqueued_at, locked_until, expires_at, scheduled_at, dead_letter_reason, dead_letter_source, " \
	"body, body_bytes, properties, property_types, envelope, " \
	"message_id, correlation_id, session_id, subject, content_type, to_address, reply_to, " \
	"reply_to_session_id, partition_key"
#define OUTBOUND_LOCK_TOKEN 0
#define OUTBOUND_SEQUENCE_NUMBER 1
#define OUTBOUND_LOCKED_UNTIL 7
#define OUTBOUND_EXPIRES_AT 8

typedef enum OutboundKind
{
	OUTBOUND_RECEIVED,
	OUTBOUND_RECEIVED_DEFERRED, /* whose row says only that it is locked */
	OUTBOUND_DELETED,			/* as those two, but its lock is the gateway's affair */
	OUTBOUND_DELETED_DEFERRED,
	OUTBOUND_PEEKED,
	OUTBOUND_PEEKED_WITHOUT_BODY,
} OutboundKind;

/* Appends the message.  It cannot fail, whatever an SQL caller has stored. */
extern void outbound_encode(GByteArray *out, Row row, OutboundKind kind, Dialect dialect);

#endif
