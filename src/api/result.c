/*
 * result.c
 *		Returns messages to SQL as rows of type sb.message.
 *
 * Toasted values stay toasted, as in any query, so a body that the caller does
 * not select is never read.
 */
#include "postgres.h"

#include "funcapi.h"

#include "api/result.h"

static void
emit_row(Receiver *receiver, const Message *message, const MessageStatus *status)
{
	ResultSet *result = (ResultSet *) receiver;
	Datum values[NUM_RECORD_COLUMNS];
	bool nulls[NUM_RECORD_COLUMNS];

	/* The current memory context lasts for one row, and this serves for all. */
	if (receiver->received == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(receiver->store->context);

		result->source = sbmsg_record_source(receiver->source, result->rows->setDesc);
		MemoryContextSwitchTo(caller);
	}

	sbmsg_record_fill((RowImage){values, nulls}, &result->source, message, status,
					  !result->is_peek);
	tuplestore_putvalues(result->rows->setResult, result->rows->setDesc, values, nulls);
}

static void
retract_rows(Receiver *receiver)
{
	tuplestore_clear(((ResultSet *) receiver)->rows->setResult);
}

/*
 * Prepares a call to return sb.message rows, with a receiver that has yet to be told what to take.
 */
void
sbmsg_result_begin(ResultSet *result, FunctionCallInfo fcinfo)
{
	/* The caller's descriptor is at hand, and looking up our own is costly. */
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	*result = (ResultSet){
		.receiver = {.emit = emit_row, .retract = retract_rows, .maintenance = CALL_MAINTENANCE},
		.rows = (ReturnSetInfo *) fcinfo->resultinfo};
}
