/*
 * message_row.c
 *		A message to and from the columns of its row.
 */
#include "postgres.h"

#include "access/xact.h"

#include "storage/columns.h"
#include "storage/message_row.h"
#include "storage/row_state.h"

static const int field_columns[NUM_TEXT_FIELDS] = {
	[FIELD_MESSAGE_ID] = COL_MESSAGE_MESSAGE_ID,
	[FIELD_CORRELATION_ID] = COL_MESSAGE_CORRELATION_ID,
	[FIELD_SESSION_ID] = COL_MESSAGE_SESSION_ID,
	[FIELD_SUBJECT] = COL_MESSAGE_SUBJECT,
	[FIELD_CONTENT_TYPE] = COL_MESSAGE_CONTENT_TYPE,
	[FIELD_TO_ADDRESS] = COL_MESSAGE_TO_ADDRESS,
	[FIELD_REPLY_TO] = COL_MESSAGE_REPLY_TO,
	[FIELD_REPLY_TO_SESSION_ID] = COL_MESSAGE_REPLY_TO_SESSION_ID,
	[FIELD_PARTITION_KEY] = COL_MESSAGE_PARTITION_KEY,
};

/*
 * Fills in a message from a row that has just been fetched.  Its pointers lead into the row's
 * buffer.
 */
void
sbmsg_message_row_read(TupleTableSlot *row, Message *message)
{
	RowImage image = {row->tts_values, row->tts_isnull};
	const Datum *values = image.values;
	Content *content = &message->content;

	message->mailbox = DatumGetInt64(values[COL_MESSAGE_MAILBOX]);
	message->sequence_number = DatumGetInt64(values[COL_MESSAGE_SEQUENCE_NUMBER]);
	message->enqueued_sequence_number = DatumGetInt64(values[COL_MESSAGE_ENQUEUED_SEQUENCE_NUMBER]);
	message->enqueued_at = DatumGetTimestampTz(values[COL_MESSAGE_ENQUEUED_AT]);
	message->revision = DatumGetInt32(values[COL_MESSAGE_REVISION]);
	message->delivery_count = DatumGetInt32(values[COL_MESSAGE_DELIVERY_COUNT]);
	message->size = DatumGetInt32(values[COL_MESSAGE_SIZE]);
	message->hop_count = DatumGetInt16(values[COL_MESSAGE_HOP_COUNT]);
	message->deferred = DatumGetBool(values[COL_MESSAGE_DEFERRED]);
	message->available_at = sbmsg_row_number_or(image, COL_MESSAGE_AVAILABLE_AT, NEVER);
	message->expires_at = sbmsg_row_number_or(image, COL_MESSAGE_EXPIRES_AT, NEVER);
	message->scheduled_at = sbmsg_row_number_or(image, COL_MESSAGE_SCHEDULED_AT, NEVER);
	message->body_id = sbmsg_row_number_or(image, COL_MESSAGE_BODY_ID, 0);
	message->has_session = !row->tts_isnull[COL_MESSAGE_SESSION_LOCK];

	message->lease = (Lease){.was_rolled_back = !row->tts_isnull[COL_MESSAGE_ROLLED_BACK]};
	if (!row->tts_isnull[COL_MESSAGE_LOCK_NONCE])
		message->lease = (Lease){
			.nonce = DatumGetInt64(values[COL_MESSAGE_LOCK_NONCE]),
			.until = DatumGetTimestampTz(values[COL_MESSAGE_LOCKED_UNTIL]),
			.duration = DatumGetInt64(values[COL_MESSAGE_LOCK_MICROSECONDS]),
			.session_lock = sbmsg_row_number_or(image, COL_MESSAGE_SESSION_LOCK, 0),
			.pid = DatumGetInt32(values[COL_MESSAGE_LOCKED_BY]),
			.consumer = sbmsg_row_pointer(image, COL_MESSAGE_CONSUMER),
			.renewed_at = sbmsg_row_number_or(image, COL_MESSAGE_RENEWED_AT, 0),
			.is_unindexed = row->tts_isnull[COL_MESSAGE_TIMER_AT] && !message->has_session,
		};

	message->failures = (Failures){
		.last_error = sbmsg_row_pointer(image, COL_MESSAGE_LAST_ERROR),
		.dead_letter_reason = sbmsg_row_pointer(image, COL_MESSAGE_DEAD_LETTER_REASON),
		.dead_letter_description = sbmsg_row_pointer(image, COL_MESSAGE_DEAD_LETTER_DESCRIPTION),
		.dead_letter_source = sbmsg_row_pointer(image, COL_MESSAGE_DEAD_LETTER_SOURCE),
		.dead_lettered_at = sbmsg_row_number_or(image, COL_MESSAGE_DEAD_LETTERED_AT, 0),
		.was_redriven = !row->tts_isnull[COL_MESSAGE_REDRIVEN],
	};

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		content->fields[field] = sbmsg_row_pointer(image, field_columns[field]);
	content->properties.values = sbmsg_row_pointer(image, COL_MESSAGE_PROPERTIES);
	content->properties.types = sbmsg_row_pointer(image, COL_MESSAGE_PROPERTY_TYPES);
	content->envelope = sbmsg_row_pointer(image, COL_MESSAGE_ENVELOPE);
	content->body_is_binary = !row->tts_isnull[COL_MESSAGE_BODY_BYTES];
	content->body = sbmsg_row_pointer(image, content->body_is_binary ? COL_MESSAGE_BODY_BYTES
																	 : COL_MESSAGE_BODY);

	message->tid = row->tts_tid;
	message->is_own = TransactionIdIsCurrentTransactionId(sbmsg_row_xmin(row));
}

/* Fills in every column of a row from a message.  Nothing that the message points to is copied. */
void
sbmsg_message_row_encode(const Message *message, RowImage row)
{
	const Content *content = &message->content;
	const struct varlena *body = message->body_id == 0 ? content->body : NULL;
	bool leased = message->lease.nonce != 0;

	/* We write past the executor, so the table's constraint "one_body" is not checked. */
	Assert(body != NULL || message->body_id != 0);
	sbmsg_row_set(row, COL_MESSAGE_MAILBOX, Int64GetDatum(message->mailbox), true);
	sbmsg_row_set(row, COL_MESSAGE_SEQUENCE_NUMBER, Int64GetDatum(message->sequence_number), true);
	sbmsg_row_set(row, COL_MESSAGE_ENQUEUED_SEQUENCE_NUMBER,
				  Int64GetDatum(message->enqueued_sequence_number), true);
	sbmsg_row_set_time(row, COL_MESSAGE_ENQUEUED_AT, message->enqueued_at);
	sbmsg_row_set(row, COL_MESSAGE_REVISION, Int32GetDatum(message->revision), true);
	sbmsg_row_set(row, COL_MESSAGE_DELIVERY_COUNT, Int32GetDatum(message->delivery_count), true);
	sbmsg_row_set(row, COL_MESSAGE_SIZE, Int32GetDatum(message->size), true);
	sbmsg_row_set(row, COL_MESSAGE_HOP_COUNT, Int16GetDatum(message->hop_count), true);
	sbmsg_row_set(row, COL_MESSAGE_DEFERRED, BoolGetDatum(message->deferred), true);
	sbmsg_row_set_time(row, COL_MESSAGE_AVAILABLE_AT, message->available_at);
	sbmsg_row_set_time(row, COL_MESSAGE_TIMER_AT,
					   sbmsg_message_has_timer(message) ? message->available_at : NEVER);
	sbmsg_row_set_time(row, COL_MESSAGE_EXPIRES_AT, message->expires_at);
	sbmsg_row_set_time(row, COL_MESSAGE_SCHEDULED_AT, message->scheduled_at);
	sbmsg_row_set(row, COL_MESSAGE_BODY_ID, Int64GetDatum(message->body_id), message->body_id != 0);
	sbmsg_row_set(row, COL_MESSAGE_SESSION_LOCK, Int64GetDatum(message->lease.session_lock),
				  message->has_session);
	sbmsg_row_set(row, COL_MESSAGE_LOCK_NONCE, Int64GetDatum(message->lease.nonce), leased);
	sbmsg_row_set(row, COL_MESSAGE_LOCKED_UNTIL, TimestampTzGetDatum(message->lease.until), leased);
	sbmsg_row_set(row, COL_MESSAGE_LOCK_MICROSECONDS, Int64GetDatum(message->lease.duration),
				  leased);
	sbmsg_row_set(row, COL_MESSAGE_LOCKED_BY, Int32GetDatum(message->lease.pid), leased);
	sbmsg_row_set_pointer(row, COL_MESSAGE_CONSUMER, message->lease.consumer);
	sbmsg_row_set(row, COL_MESSAGE_RENEWED_AT, TimestampTzGetDatum(message->lease.renewed_at),
				  message->lease.renewed_at != 0);
	sbmsg_row_set(row, COL_MESSAGE_DEAD_LETTERED_AT,
				  TimestampTzGetDatum(message->failures.dead_lettered_at),
				  message->failures.dead_lettered_at != 0);
	sbmsg_row_set_pointer(row, COL_MESSAGE_LAST_ERROR, message->failures.last_error);
	sbmsg_row_set_pointer(row, COL_MESSAGE_DEAD_LETTER_REASON,
						  message->failures.dead_letter_reason);
	sbmsg_row_set_pointer(row, COL_MESSAGE_DEAD_LETTER_DESCRIPTION,
						  message->failures.dead_letter_description);
	sbmsg_row_set_pointer(row, COL_MESSAGE_DEAD_LETTER_SOURCE,
						  message->failures.dead_letter_source);
	sbmsg_row_set(row, COL_MESSAGE_REDRIVEN, BoolGetDatum(true), message->failures.was_redriven);
	sbmsg_row_set(row, COL_MESSAGE_ROLLED_BACK, BoolGetDatum(true), message->lease.was_rolled_back);
	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		sbmsg_row_set_pointer(row, field_columns[field], content->fields[field]);
	sbmsg_row_set_pointer(row, COL_MESSAGE_PROPERTIES, content->properties.values);
	sbmsg_row_set_pointer(row, COL_MESSAGE_PROPERTY_TYPES, content->properties.types);
	sbmsg_row_set_pointer(row, COL_MESSAGE_ENVELOPE, content->envelope);
	sbmsg_row_set_pointer(row, COL_MESSAGE_BODY, content->body_is_binary ? NULL : body);
	sbmsg_row_set_pointer(row, COL_MESSAGE_BODY_BYTES, content->body_is_binary ? body : NULL);
}
