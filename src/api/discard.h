/*
 * discard.h
 *		Refuses a query that would discard messages that it has deleted.
 */
#ifndef SBMSG_API_DISCARD_H
#define SBMSG_API_DISCARD_H

#include "fmgr.h"

extern void sbmsg_discard_refuse_query(FunctionCallInfo fcinfo, int max_messages);

#endif
