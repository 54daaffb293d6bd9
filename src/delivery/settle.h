/*
 * settle.h
 *		What the holder of a lock token can do with its message.
 */
#ifndef SBMSG_DELIVERY_SETTLE_H
#define SBMSG_DELIVERY_SETTLE_H

#include "message/lease.h"
#include "storage/lookup.h"

typedef enum SettleAction
{
	SETTLE_COMPLETE,
	SETTLE_ABANDON,
	SETTLE_RELEASE,
	SETTLE_DEAD_LETTER,
	SETTLE_DEFER,
	SETTLE_RENEW
} SettleAction;

typedef struct Settlement
{
	SettleAction action;
	bool has_duration;
	Duration duration; /* the delay of an abandon, or the length of a renewal */
	text *error;
	const char *reason;
	const char *description;
	Properties changes;

	TimestampTz renewed_until; /* a result */
} Settlement;

typedef enum SettleResult
{
	SETTLED,
	LOST_UNKNOWN,
	LOST_LAPSED,
	LOST_SESSION
} SettleResult;

extern SettleResult sbmsg_settle_try(MessageLookup *lookup, LockToken token, Settlement *settlement);
extern void sbmsg_settle_message(Store *store, LockToken token, Settlement *settlement);

#endif
