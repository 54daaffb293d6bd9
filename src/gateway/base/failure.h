/*
 * failure.h
 *		What went wrong, in the terms that Service Bus clients know.
 */
#ifndef SBMSG_GATEWAY_FAILURE_H
#define SBMSG_GATEWAY_FAILURE_H

#include "base/bytes.h"

typedef enum FailureKind
{
	FAILURE_NOT_FOUND,
	FAILURE_ALREADY_EXISTS,
	FAILURE_DISABLED,
	FAILURE_MESSAGE_LOCK_LOST,
	FAILURE_SESSION_LOCK_LOST,
	FAILURE_SESSION_HELD,
	FAILURE_MESSAGE_NOT_FOUND,
	FAILURE_TOO_LARGE,
	FAILURE_LIMIT_EXCEEDED,
	FAILURE_NOT_ALLOWED,
	FAILURE_BAD_ARGUMENT,
	FAILURE_MALFORMED,
	FAILURE_FRAMING,
	FAILURE_FORCED, /* the gateway is stopping */
	FAILURE_UNAUTHORIZED,
	FAILURE_NOT_IMPLEMENTED,
	FAILURE_TIMEOUT,
	FAILURE_UNKNOWN_TRANSACTION,
	FAILURE_ROLLED_BACK,
	FAILURE_TRANSACTION_TIMEOUT,
	FAILURE_CLIENT_ID_TAKEN,
	FAILURE_BUSY, /* the database is away or overloaded: worth trying again */
	FAILURE_INTERNAL,
} FailureKind;

typedef struct Failure
{
	FailureKind kind;
	char description[1024]; /* valid UTF-8, for the client to read */
} Failure;

/* Returns false, so that a check can end in "return failure_set(...)". */
extern bool failure_set(Failure *failure, FailureKind kind, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
extern FailureKind failure_kind_of_sqlstate(const char *sqlstate);

/* The AMQP error condition, and the status code of a reply. */
extern const char *failure_condition(const Failure *failure);
extern int failure_status(const Failure *failure);

/* A new string: the description, as an AMQP client needs it worded. */
extern char *failure_describe(const Failure *failure);

#endif
