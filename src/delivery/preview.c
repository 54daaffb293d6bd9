/*
 * preview.c
 *		Reading a stream in two transactions, for the gateway.
 *
 * The gateway must not delete a message until its client can take it, and cannot keep a transaction
 * open for that long.  From a queue it takes a lock in between.  A stream has none, so it previews
 * the next messages, and later moves the position past those that are still the next.
 */
#include "postgres.h"

#include <math.h>

#include "delivery/preview.h"
#include "message/throttle.h"
#include "notify/listeners.h"
#include "stats/counts.h"
#include "storage/body.h"
#include "stream/read.h"

typedef struct Confirmation
{
	const LockToken *tokens;
	int count;
	int confirmed;
} Confirmation;

/* A token locks nothing here.  It names a row of the log, and one of the copies made from it. */
static int64
nonce_of(const StreamRead *read)
{
	/* A nonce has 44 bits, and is never zero. */
	return (int64) ((uint64) read->copy_key >> 21) + 1;
}

static LogVerdict
emit_with_token(StreamRead *read, Message *message)
{
	Receiver *receiver = read->state;
	MessageStatus status = {MESSAGE_LOCKED, 1, NEVER};

	message->lease.nonce = nonce_of(read);
	sbmsg_body_load(read->store, message);
	receiver->emit(receiver, message, &status);
	receiver->received++;
	receiver->received_bytes += message->size;
	return sbmsg_receiver_has_enough(receiver) ? LOG_PASS_AND_STOP : LOG_PASS;
}

/* Emits what a receive from a stream would get, each message with a token, and changes nothing. */
void
sbmsg_preview_stream(Receiver *receiver)
{
	const Entity *stream = receiver->source.entity;

	if (!sbmsg_throttle_allows(receiver->source, NULL))
	{
		sbmsg_throttle_await(receiver->source, NULL, NULL);
		return;
	}

	/* No more than a second's worth could be confirmed. */
	if (stream->max_rate != 0)
		receiver->max_messages = (int) Min(receiver->max_messages, ceil(stream->max_rate));
	sbmsg_stream_preview(
		&(StreamRead){receiver->store, stream, emit_with_token, .state = receiver});

	/* The caller may never confirm these, so other listeners must hear of them. */
	sbmsg_listeners_report_backlog(sbmsg_address_mailbox(receiver->source), receiver->received > 0);
}

static LogVerdict
take_if_expected(StreamRead *read, Message *message)
{
	Confirmation *confirmation = read->state;
	const LockToken *token = &confirmation->tokens[confirmation->confirmed];

	if (token->mailbox != message->mailbox || token->sequence_number != message->sequence_number ||
		token->nonce != nonce_of(read) ||
		sbmsg_throttle_take((Address){read->stream, SUBQUEUE_MAIN}, 1) == 0)
		return LOG_STOP;
	return ++confirmation->confirmed < confirmation->count ? LOG_PASS : LOG_PASS_AND_STOP;
}

static void
retract(StreamRead *read)
{
	Confirmation *confirmation = read->state;

	sbmsg_throttle_give_back((Address){read->stream, SUBQUEUE_MAIN}, confirmation->confirmed);
	confirmation->confirmed = 0;
}

/*
 * Receives a stream's next messages for as long as they are those of the tokens, in order, and
 * returns how many.  It stops short if another reader has been quicker, or a slow sender's message
 * now comes first.  Listeners are then told, so that the caller previews again.
 */
int
sbmsg_preview_confirm(Store *store, const Entity *stream, const LockToken *tokens, int count)
{
	Confirmation confirmation = {tokens, count};

	if (count == 0)
		return 0;
	sbmsg_stream_advance(&(StreamRead){store, stream, take_if_expected, retract, &confirmation});
	if (confirmation.confirmed < count)
		sbmsg_listeners_report_backlog(MailboxOf(stream->id, SUBQUEUE_MAIN), true);
	if (confirmation.confirmed > 0)
	{
		sbmsg_counts_add(stream->id, TOTAL_RECEIVED, confirmation.confirmed);
		sbmsg_counts_add(stream->id, TOTAL_COMPLETED, confirmation.confirmed);
	}
	return confirmation.confirmed;
}
