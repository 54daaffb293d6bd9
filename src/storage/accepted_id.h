/*
 * accepted_id.h
 *		The message ids that an entity has accepted, for duplicate detection.
 */
#ifndef SBMSG_STORAGE_ACCEPTED_ID_H
#define SBMSG_STORAGE_ACCEPTED_ID_H

#include "model/entity.h"
#include "storage/range_set.h"
#include "storage/table.h"

#define NO_EARLIER_MESSAGE 0

extern void sbmsg_accepted_id_init(void);

extern int64 sbmsg_accepted_id_lookup(Store *store, const Entity *entity, const text *message_id);
extern bool sbmsg_accepted_id_is_contested(Store *store, const Entity *entity,
										   const text *message_id);
extern int64 sbmsg_accepted_id_record(Store *store, const Entity *entity, const text *message_id,
									  int64 sequence_number);
extern void sbmsg_accepted_id_forget(Store *store, const Entity *entity, const text *message_id,
									 int64 sequence_number);
extern void sbmsg_accepted_id_hand_over(Store *store, const Entity *entity, const text *message_id,
										int64 from, int64 to);
extern void sbmsg_accepted_id_clear(Store *store, EntityId entity);

extern TaskResult sbmsg_accepted_id_trim(Store *store, const Entity *entity, int *budget);
extern bool sbmsg_accepted_id_purge(Store *store, EntityId entity, IndexKey *position,
									bool *has_skipped, int *budget);

#endif
