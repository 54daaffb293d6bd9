/*
 * demand.h
 *		Asks the launcher for a handler's workers when there are messages for them.
 */
#ifndef SBMSG_HANDLER_DEMAND_H
#define SBMSG_HANDLER_DEMAND_H

#include "handler/state.h"
#include "maintenance/maintenance.h"
#include "model/path.h"

extern void sbmsg_demand_review(Maintenance *maintenance);
extern void sbmsg_demand_call_worker(const SharedKey *handler);
extern TimestampTz sbmsg_demand_held_until(Store *store, const HandlerState *state, Address source,
										   NextWakeup *wakeup);

#endif
