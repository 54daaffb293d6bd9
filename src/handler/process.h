/*
 * process.h
 *		A handler's worker: one process that serves one handler, as its role.
 */
#ifndef SBMSG_HANDLER_PROCESS_H
#define SBMSG_HANDLER_PROCESS_H

#include "shmem/area.h"

/* The backend_type of a handler's worker. */
#define HANDLER_TYPE "sbmsg handler"

/* What the launcher passes to a worker, in bgw_extra. */
typedef struct HandlerAssignment
{
	SharedKey handler;
	Oid role;
} HandlerAssignment;

extern int sbmsg_handler_idle_timeout;

extern PGDLLEXPORT void sbmsg_handler_main(Datum argument);

#endif
