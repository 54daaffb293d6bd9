/*
 * activity.h
 *		Who must hear that a log has grown, or that a position has moved.
 */
#ifndef SBMSG_STREAM_ACTIVITY_H
#define SBMSG_STREAM_ACTIVITY_H

#include "model/entity.h"
#include "storage/published_scan.h"
#include "storage/table.h"

extern void sbmsg_stream_init(void);
extern void sbmsg_stream_relay_news(Store *store, const Entity *topic);
extern void sbmsg_stream_note_move(Store *store, const Entity *stream);
extern void sbmsg_stream_note_skip(EntityId stream);
extern bool sbmsg_stream_is_moved_by_worker(const Entity *stream, TransactionId mover);

/* The rest is for the other files of this folder. */
extern void sbmsg_stream_await(Store *store, const Entity *stream);
extern bool sbmsg_stream_take_trim(EntityId topic, TimestampTz now, bool is_forced,
								   ExpiryProgress *expiry, TimestampTz *due);
extern TimestampTz sbmsg_stream_next_trim(EntityId topic, ExpiryProgress expiry, TimestampTz due);

#endif
