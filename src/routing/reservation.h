/*
 * reservation.h
 *		Message ids that a send takes ahead of its messages, to avoid deadlocks.
 *
 * Private to this folder.
 */
#ifndef SBMSG_ROUTING_RESERVATION_H
#define SBMSG_ROUTING_RESERVATION_H

#include "model/entity.h"
#include "storage/table.h"

/* A call that has reserved nothing passes NIL as "taken". */
extern List *sbmsg_reservations_add(List *wanted, const Entity *entity, const text *message_id,
									int64 number);
extern List *sbmsg_reservations_take(Store *store, List *wanted);
extern int64 sbmsg_reservations_lookup(Store *store, List *taken, const Entity *entity,
									   const text *message_id);
extern int64 sbmsg_reservations_record(Store *store, List *taken, const Entity *entity,
									   const text *message_id, int64 number);
extern void sbmsg_reservations_release(Store *store, List *taken);

#endif
