/*
 * body.h
 *		Large bodies, stored once for all the copies of a message.
 */
#ifndef SBMSG_STORAGE_BODY_H
#define SBMSG_STORAGE_BODY_H

#include "model/message.h"
#include "schedule/task.h"
#include "storage/table.h"

extern int64 sbmsg_body_share(Store *store, const Content *content);
extern void sbmsg_body_load(Store *store, Message *message);
extern void sbmsg_body_detach(Store *store, Message *message);
extern void sbmsg_body_release(Store *store, int64 body_id);
extern TaskResult sbmsg_body_free_released(Store *store, int *budget);

#endif
