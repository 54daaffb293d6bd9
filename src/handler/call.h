/*
 * call.h
 *		One call of a handler's routine.
 *
 * Private to this folder.
 */
#ifndef SBMSG_HANDLER_CALL_H
#define SBMSG_HANDLER_CALL_H

#include "handler/routine.h"

typedef struct RoutineCall
{
	Routine routine;
	Datum message;
	Duration limit; /* after which it is cancelled */

	/* These tell how it went. */
	ErrorData *error; /* NULL if it returned in time */
	bool timed_out;
	bool set_constraints; /* which lasts until the commit, so no call may follow before that */
} RoutineCall;

extern void sbmsg_handler_call_init(void);
extern void sbmsg_handler_call(RoutineCall *call);
extern bool sbmsg_handler_call_is_overdue(void);

#endif
