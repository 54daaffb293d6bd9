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

/* What to do with a message.  Fields that do not apply are left zero. */
typedef struct Settlement
{
	SettleAction action;
	bool has_duration;
	Duration duration;	/* the delay of an abandon, or the length of a renewal */
	text *error;		/* of an abandon */
	const char *reason; /* these two are of a dead letter */
	const char *description;
	Properties changes; /* to merge into the message's */

	TimestampTz renewed_until; /* is set by a renewal */
} Settlement;

typedef enum SettleResult
{
	SETTLED,
	LOST_UNKNOWN, /* no row has that lease */
	LOST_LAPSED,
	LOST_SESSION /* the same for any reason, in an entity with sessions */
} SettleResult;

extern SettleResult sbmsg_settle_try(MessageLookup *lookup, LockToken token,
									 Settlement *settlement);
extern void sbmsg_settle_message(Store *store, LockToken token, Settlement *settlement);
extern bool sbmsg_settle_break_lease(Store *store, const Entity *entity, const Message *row);

#endif
