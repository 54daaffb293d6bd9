/*
 * record.c
 *		A message as a value of type sb.message.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "message/lease.h"
#include "message/record.h"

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

StaticAssertDecl(NUM_COLUMNS == NUM_RECORD_COLUMNS, "record.h must know the number of columns");

/* Checks the type's descriptor, and allocates what all the records of a mailbox share. */
RecordSource
sbmsg_record_source(Address address, TupleDesc type)
{
	if (type->natts != NUM_COLUMNS)
		elog(ERROR, "type sb.message does not match the sbmsg library");
	return (RecordSource){CStringGetTextDatum(sbmsg_path_of(address)),
						  DirectFunctionCall1(jsonb_build_object_noargs, 0)};
}

/* Sets the columns of one record.  They point into the message, and may be toasted. */
void
sbmsg_record_fill(RowImage row, const RecordSource *source, const Message *message,
				  const MessageStatus *status, bool shows_token)
{
	const Content *content = &message->content;
	bool has_token = status->state == MESSAGE_LOCKED && shows_token;

	sbmsg_row_set(row, COLUMN_ENTITY, source->path, true);
	sbmsg_row_set(row, COLUMN_SEQUENCE_NUMBER, Int64GetDatum(message->sequence_number), true);
	sbmsg_row_set_pointer(row, COLUMN_LOCK_TOKEN,
						  has_token ? sbmsg_lease_token_encode(sbmsg_lease_token(message)) : NULL);
	sbmsg_row_set_time(row, COLUMN_LOCKED_UNTIL, status->locked_until);
	sbmsg_row_set(row, COLUMN_DELIVERY_COUNT, Int32GetDatum(status->delivery_count), true);
	sbmsg_row_set_pointer(row, COLUMN_BODY, content->body_is_binary ? NULL : content->body);
	sbmsg_row_set_pointer(row, COLUMN_BODY_BYTES, content->body_is_binary ? content->body : NULL);
	sbmsg_row_set(row, COLUMN_PROPERTIES,
				  content->properties.values ? PointerGetDatum(content->properties.values)
											 : source->no_properties,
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
}
