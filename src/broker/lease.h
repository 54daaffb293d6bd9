/*
 * lease.h
 *		Leases, their tokens, and the delay before a retry.
 */
#ifndef SBMSG_LEASE_H
#define SBMSG_LEASE_H

#include "utils/uuid.h"

#include "store/message.h"

typedef struct LockToken
{
	MailboxId mailbox;
	int64 sequence_number;
	int64 nonce;
} LockToken;

extern pg_uuid_t *sbmsg_token_encode(const Message *message);
extern LockToken sbmsg_token_decode(const pg_uuid_t *uuid);

extern void sbmsg_lease_begin(const Entity *entity, Message *message, TimestampTz now, Duration duration);
extern void sbmsg_lease_extend(const Entity *entity, Message *message, TimestampTz now, Duration duration);
extern void sbmsg_lease_clear(Message *message);
extern Duration sbmsg_retry_delay(const Entity *entity, int32 delivery_count, uint64 jitter_seed);

#endif
