/*
 * result.c
 *		Returns messages to SQL as rows of type sb.message.
 *
 * Toasted values stay toasted, as in any query, so a body that the caller does
 * not select is never read.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "api/result.h"
#include "row_image.h"

enum
{
	COLUMN_ENTITY,
	COLUMN_SEQUENCE_NUMBER,
	COLUMN_LOCK_TOKEN,
	COLUMN_LOCKED_UNTIL,
	COLUMN_DELIVERY_COUNT,
	COLUMN_BODY,
	COLUMN_BODY_BYTES,
	COLUMN_PROPERTIES,
	COLUMN_FIRST_FIELD,
	COLUMN_STATE = COLUMN_FIRST_FIELD + NUM_TEXT_FIELDS,
	COLUMN_ENQUEUED_AT,
	COLUMN_EXPIRES_AT,
	COLUMN_SCHEDULED_AT,
	COLUMN_ENQUEUED_SEQUENCE_NUMBER,
	COLUMN_HOP_COUNT,
	COLUMN_LAST_ERROR,
	COLUMN_DEAD_LETTER_REASON,
	COLUMN_DEAD_LETTER_DESCRIPTION,
	COLUMN_DEAD_LETTER_SOURCE,
	COLUMN_PROPERTY_TYPES,
	COLUMN_ENVELOPE,
	NUM_COLUMNS
};

static void
emit_row(Receiver *receiver, const Message *message, const MessageStatus *status)
{
	ResultSet *result = (ResultSet *) receiver;
	const Content *content = &message->content;
	bool has_token = status->state == MESSAGE_LOCKED && !result->is_peek;
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	RowImage row = {values, nulls};

	/* The current memory context lasts for one row, and these two serve for all. */
	if (receiver->received == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(receiver->store->context);

		result->path = CStringGetTextDatum(sbmsg_path_of(receiver->source));
		result->no_properties = DirectFunctionCall1(jsonb_build_object_noargs, 0);
		MemoryContextSwitchTo(caller);
	}

	sbmsg_row_set(row, COLUMN_ENTITY, result->path, true);
	sbmsg_row_set(row, COLUMN_SEQUENCE_NUMBER, Int64GetDatum(message->sequence_number), true);
	sbmsg_row_set_pointer(row, COLUMN_LOCK_TOKEN,
						  has_token ? sbmsg_lease_token_encode(sbmsg_lease_token(message)) : NULL);
	sbmsg_row_set_time(row, COLUMN_LOCKED_UNTIL, status->locked_until);
	sbmsg_row_set(row, COLUMN_DELIVERY_COUNT, Int32GetDatum(status->delivery_count), true);
	sbmsg_row_set_pointer(row, COLUMN_BODY, content->body_is_binary ? NULL : content->body);
	sbmsg_row_set_pointer(row, COLUMN_BODY_BYTES, content->body_is_binary ? content->body : NULL);
	sbmsg_row_set(row, COLUMN_PROPERTIES,
				  content->properties.values ? PointerGetDatum(content->properties.values)
											 : result->no_properties,
				  true);
	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		sbmsg_row_set_pointer(row, COLUMN_FIRST_FIELD + field, content->fields[field]);
	sbmsg_row_set_pointer(row, COLUMN_STATE, cstring_to_text(sbmsg_state_names[status->state]));
	sbmsg_row_set_time(row, COLUMN_ENQUEUED_AT, message->enqueued_at);
	sbmsg_row_set_time(row, COLUMN_EXPIRES_AT, message->expires_at);
	sbmsg_row_set_time(row, COLUMN_SCHEDULED_AT, message->scheduled_at);
	sbmsg_row_set(row, COLUMN_ENQUEUED_SEQUENCE_NUMBER,
				  Int64GetDatum(message->enqueued_sequence_number), true);
	sbmsg_row_set(row, COLUMN_HOP_COUNT, Int32GetDatum(message->hop_count), true);
	sbmsg_row_set_pointer(row, COLUMN_LAST_ERROR, message->failures.last_error);
	sbmsg_row_set_pointer(row, COLUMN_DEAD_LETTER_REASON, message->failures.dead_letter_reason);
	sbmsg_row_set_pointer(row, COLUMN_DEAD_LETTER_DESCRIPTION,
						  message->failures.dead_letter_description);
	sbmsg_row_set_pointer(row, COLUMN_DEAD_LETTER_SOURCE, message->failures.dead_letter_source);
	sbmsg_row_set_pointer(row, COLUMN_PROPERTY_TYPES, content->properties.types);
	sbmsg_row_set_pointer(row, COLUMN_ENVELOPE, content->envelope);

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
	if (result->rows->setDesc->natts != NUM_COLUMNS)
		elog(ERROR, "type sb.message does not match the sbmsg library");
}
