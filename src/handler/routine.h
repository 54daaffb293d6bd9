/*
 * routine.h
 *		Finds a handler's routine and role, and says what keeps it from running.
 */
#ifndef SBMSG_HANDLER_ROUTINE_H
#define SBMSG_HANDLER_ROUTINE_H

#include "model/path.h"
#include "storage/handler.h"

/* A handler that can run. */
typedef struct Routine
{
	Oid function;
	Oid role;
	Oid message_type;
	bool is_procedure;
} Routine;

/* Why a handler cannot run.  The texts are sentences. */
typedef struct HandlerProblem
{
	int sqlstate;
	const char *detail;
	const char *hint;
} HandlerProblem;

extern void sbmsg_routine_describe(Store *store, Oid function, HandlerRow *row);
extern Oid sbmsg_routine_role(const HandlerRow *row);
extern bool sbmsg_routine_find(Store *store, const HandlerRow *row, Address source,
							   Routine *routine, HandlerProblem *problem);

#endif
