/*
 * ledger_review.h
 *		Does for good what receivers that roll back can only do for a moment.
 *
 * Private to this folder.
 */
#ifndef SBMSG_WORKER_LEDGER_REVIEW_H
#define SBMSG_WORKER_LEDGER_REVIEW_H

#include "schedule/kind.h"
#include "storage/table.h"

extern TaskResult sbmsg_ledger_review_reported(Store *store, Task *task);
extern TaskResult sbmsg_ledger_review_all(Store *store, Task *task);

#endif
