/*
 * trim.h
 *		Deletes the rows of a topic's log that nobody needs any more.
 */
#ifndef SBMSG_STREAM_TRIM_H
#define SBMSG_STREAM_TRIM_H

#include "model/entity.h"
#include "schedule/task.h"
#include "storage/table.h"

extern TaskResult sbmsg_stream_trim(Store *store, const Entity *topic, bool is_forced, int *budget);

#endif
