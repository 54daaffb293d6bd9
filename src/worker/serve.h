/*
 * serve.h
 *		The task that does all that is due in one entity.
 *
 * Private to this folder.
 */
#ifndef SBMSG_WORKER_SERVE_H
#define SBMSG_WORKER_SERVE_H

#include "schedule/kind.h"
#include "storage/table.h"

extern TaskResult sbmsg_serve_entity(Store *store, Task *task);
extern void sbmsg_serve_redo(const SharedKey *key);

#endif
