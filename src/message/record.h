/*
 * record.h
 *		A message as a value of type sb.message.
 */
#ifndef SBMSG_MESSAGE_RECORD_H
#define SBMSG_MESSAGE_RECORD_H

#include "access/tupdesc.h"

#include "message/state.h"
#include "model/path.h"
#include "row_image.h"

#define NUM_RECORD_COLUMNS (20 + NUM_TEXT_FIELDS)

/* The values that are the same for all the messages of one mailbox. */
typedef struct RecordSource
{
	Datum path;
	Datum no_properties;
} RecordSource;

extern RecordSource sbmsg_record_source(Address address, TupleDesc type);
extern void sbmsg_record_fill(RowImage row, const RecordSource *source, const Message *message,
							  const MessageStatus *status, bool shows_token);

#endif
