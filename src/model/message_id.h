/*
 * message_id.h
 *		The ids of messages whose senders gave none.
 */
#ifndef SBMSG_MODEL_MESSAGE_ID_H
#define SBMSG_MODEL_MESSAGE_ID_H

#include "compat.h"

#define GENERATED_ID_LENGTH 32

/* An empty id is no id: clients that cannot leave the field out send it empty. */
static inline bool
sbmsg_message_id_is_set(const text *id)
{
	return id != NULL && VARSIZE_ANY_EXHDR(id) > 0;
}

extern text *sbmsg_message_id_generate(int64 enqueued_sequence_number);
extern text *sbmsg_message_id_spell(uint64 seed, int64 enqueued_sequence_number);
extern uint64 sbmsg_message_id_seed(const text *id, int64 enqueued_sequence_number);

/* Was the id, which must be detoasted, generated for the message sent under this number? */
static inline bool
sbmsg_message_id_is_generated(const text *id, int64 enqueued_sequence_number)
{
	return sbmsg_message_id_seed(id, enqueued_sequence_number) != 0;
}

#endif
