/*
 * rollbacks.h
 *		The worker's review of an entity's ledger.
 */
#ifndef SBMSG_MAINTENANCE_ROLLBACKS_H
#define SBMSG_MAINTENANCE_ROLLBACKS_H

#include "model/entity.h"
#include "schedule/task.h"
#include "storage/table.h"

extern TaskResult sbmsg_rollbacks_review(Store *store, const Entity *entity, int *budget);

#endif
