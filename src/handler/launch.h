/*
 * launch.h
 *		The launcher's part: starts handlers' workers, and has them take turns.
 */
#ifndef SBMSG_HANDLER_LAUNCH_H
#define SBMSG_HANDLER_LAUNCH_H

#include "nodes/pg_list.h"

#include "clock.h"

/* What one of the launcher's rounds has found. */
typedef struct LaunchRound
{
	TimestampTz now;
	List *usable_databases;
	bool maintenance_lacks_slot; /* a database's worker could not be started */
	bool handlers_lack_slot;	 /* is set if no handler has a worker, for want of a slot */
} LaunchRound;

extern int sbmsg_max_handler_workers;

extern int sbmsg_launch_limit(void);
extern bool sbmsg_launch_has_workers(void);
extern bool sbmsg_launch_database_is_wanted(Oid database);
extern TimestampTz sbmsg_launch_handlers(LaunchRound *round);
extern void sbmsg_launch_end_all(void);

#endif
