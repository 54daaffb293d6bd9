/*
 * result.h
 *		Returns messages to SQL as rows of type sb.message.
 */
#ifndef SBMSG_API_RESULT_H
#define SBMSG_API_RESULT_H

#include "fmgr.h"
#include "nodes/execnodes.h"

#include "delivery/receive.h"

typedef struct ResultSet
{
	Receiver receiver; /* first, since the broker hands it back */
	ReturnSetInfo *rows;
	bool is_peek;
	Datum path; /* these two are made for the first row */
	Datum no_properties;
} ResultSet;

extern void sbmsg_result_begin(ResultSet *result, FunctionCallInfo fcinfo);

#endif
