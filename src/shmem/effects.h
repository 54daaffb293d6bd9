/*
 * effects.h
 *		What a transaction has done to each entity, and who hears of it when.
 */
#ifndef SBMSG_EFFECTS_H
#define SBMSG_EFFECTS_H

#include "shmem/figures.h"
#include "shmem/holes.h"
#include "shmem/mailbox.h"

extern void sbmsg_effects_init(void);

extern void sbmsg_effect_inserted(EntityId entity, LaneId lane, LaneKey key);
extern void sbmsg_effect_inserted_in_session(EntityId entity, const text *session_id, LaneKey key);
extern void sbmsg_effect_on_session(EntityId entity, const text *session_id);
extern void sbmsg_effect_sleeper(EntityId entity, LaneKey key, TimestampTz due, TimestampTz now);
extern void sbmsg_effect_deleted(EntityId entity, LaneId lane, LaneKey key);
extern void sbmsg_effect_awaits_drain(MailboxId mailbox);
extern void sbmsg_effect_resized(EntityId entity, int64 bytes);
extern void sbmsg_effect_count(EntityId entity, Figure figure, int64 change);
extern void sbmsg_effect_reconfigured(EntityId entity);
extern void sbmsg_effect_detach(EntityId entity, bool is_leaving);
extern void sbmsg_effect_created(EntityId entity);
extern void sbmsg_effect_chores(int chores);

extern bool sbmsg_has_own_effects(EntityId entity);
extern int64 sbmsg_effect_own_figure(EntityId entity, Figure figure);
extern int64 sbmsg_effect_own_bytes(EntityId entity);
extern bool sbmsg_savepoint_was_rolled_back(void);

#endif
