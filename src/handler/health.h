/*
 * health.h
 *		What keeps a database's handlers from running.
 */
#ifndef SBMSG_HANDLER_HEALTH_H
#define SBMSG_HANDLER_HEALTH_H

#include "storage/table.h"

extern List *sbmsg_handler_health(Store *store, bool is_preloaded);

#endif
