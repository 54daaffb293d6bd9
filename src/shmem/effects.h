/*
 * effects.h
 *		What a transaction has done to each entity, and who hears of it when.
 */
#ifndef SBMSG_EFFECTS_H
#define SBMSG_EFFECTS_H

#include "shmem/holes.h"
#include "shmem/mailbox.h"

extern void sbmsg_effects_init(void);

extern void sbmsg_effect_inserted(EntityId entity, LaneId lane, LaneKey key);
extern void sbmsg_effect_sleeper(EntityId entity, LaneKey key, TimestampTz due, TimestampTz now);
extern void sbmsg_effect_deleted(EntityId entity, LaneId lane, LaneKey key);
extern void sbmsg_effect_awaits_drain(MailboxId mailbox);
extern void sbmsg_effect_resized(EntityId entity, int64 bytes);
extern void sbmsg_effect_reconfigured(EntityId entity);
extern void sbmsg_effect_listen(MailboxId mailbox, bool is_listening);
extern void sbmsg_effect_chores(int chores);

extern int64 sbmsg_effect_own_bytes(EntityId entity);

#endif
