/*
 * launcher.h
 *		Starts a worker for each database that has something due.
 */
#ifndef SBMSG_WORKER_LAUNCHER_H
#define SBMSG_WORKER_LAUNCHER_H

#include "catalog/pg_database.h"

extern bool sbmsg_launcher_serves(Form_pg_database database);
extern void sbmsg_launcher_register(void);
extern bool sbmsg_launcher_is_preloaded(void);
extern void sbmsg_launcher_ensure(void);
extern PGDLLEXPORT void sbmsg_launcher_main(Datum argument);

#endif
