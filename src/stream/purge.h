/*
 * purge.h
 *		Moves streams past messages that nobody is to read.
 */
#ifndef SBMSG_STREAM_PURGE_H
#define SBMSG_STREAM_PURGE_H

#include "model/entity.h"
#include "storage/table.h"

extern int64 sbmsg_stream_purge(Store *store, const Entity *entity, TimestampTz before,
								int64 max_messages);

#endif
