/*
 * result.h
 *		Returns messages to SQL as rows of type sb.message.
 */
#ifndef SBMSG_API_RESULT_H
#define SBMSG_API_RESULT_H

#include "fmgr.h"
#include "nodes/execnodes.h"

#include "delivery/receive.h"
#include "message/record.h"

typedef struct ResultSet
{
	Receiver receiver; /* first, so that its "emit" can find the rest */
	ReturnSetInfo *rows;
	bool is_peek;		 /* no lock token is shown */
	RecordSource source; /* is made for the first row */
} ResultSet;

extern void sbmsg_result_begin(ResultSet *result, FunctionCallInfo fcinfo);

#endif
