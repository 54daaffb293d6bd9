/*
 * body.h
 *		The large parts of a message, stored once for all the rows that refer to them.
 */
#ifndef SBMSG_STORAGE_BODY_H
#define SBMSG_STORAGE_BODY_H

#include "model/message.h"
#include "schedule/task.h"
#include "storage/table.h"

extern SharedContent sbmsg_body_share(Store *store, int64 id, const Content *content,
									  const MessageKey *copies, int copy_count);
extern void sbmsg_body_load(Store *store, Message *message);
extern void sbmsg_body_detach(Store *store, Message *message);
extern void sbmsg_body_release(Store *store, int64 body_id);
extern void sbmsg_body_delete(Store *store, int64 body_id);

/* In body_clean_up.c. */
extern TaskResult sbmsg_body_free_released(Store *store, int *budget);

#endif
