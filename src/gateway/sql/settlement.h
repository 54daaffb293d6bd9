/*
 * settlement.h
 *		The query that settles a locked message.
 */
#ifndef SBMSG_GATEWAY_SETTLEMENT_H
#define SBMSG_GATEWAY_SETTLEMENT_H

#include "db/job.h"
#include "wire/value.h"

typedef enum SettlementKind
{
	SETTLE_COMPLETE,
	SETTLE_ABANDON,
	SETTLE_RELEASE,
	SETTLE_DEFER,
	SETTLE_DEAD_LETTER,
} SettlementKind;

typedef struct Settlement
{
	SettlementKind kind;
	AmqpValue changes; /* a map of properties, or a null */

	/* For a dead letter.  Where one is a null, the changes may hold it. */
	AmqpValue reason;
	AmqpValue description;
} Settlement;

/* On failure the job is fit only to be freed. */
extern bool settlement_add(Job *job, const Settlement *settlement, Bytes lock_token,
						   Failure *failure);

/* The same for each uuid of an array from array_new(), which it takes over. */
extern bool settlement_add_all(Job *job, const Settlement *settlement, GByteArray *lock_tokens,
							   Failure *failure);

#endif
