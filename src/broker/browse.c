/*
 * browse.c
 *		Showing messages in order, without changing them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "broker/browse.h"

/* A session's waiting, leased and scheduled messages. */
#define MAX_STREAMS 3

/* A scan in order of sequence number. */
typedef struct Stream
{
	IndexCursor cursor;
	Message head;
	bool has_head;
} Stream;

static bool
is_wanted(const Message *message, int64 from_number, const text *session_id)
{
	const text *actual = message->content.fields[FIELD_SESSION_ID];

	return message->sequence_number >= from_number &&
		   (session_id == NULL ||
			(actual != NULL && datum_image_eq(PointerGetDatum(actual), PointerGetDatum(session_id), false, -1)));
}

static void
advance(Stream *stream, int64 from_number, const text *session_id)
{
	do
		stream->has_head = sbmsg_message_next(&stream->cursor, &stream->head);
	while (stream->has_head && !is_wanted(&stream->head, from_number, session_id));
}

/* A snapshot shows the leases of one lock only, so those too come in order. */
static int
open_session_streams(Stream *streams, Session session, int64 from_number)
{
	const Subqueue subqueues[MAX_STREAMS] = {SUBQUEUE_MAIN, SUBQUEUE_SCHEDULED, SUBQUEUE_MAIN};
	IndexCursor *leased = &streams[MAX_STREAMS - 1].cursor;

	for (int i = 0; i < MAX_STREAMS; i++)
	{
		IndexCursor *cursor = &streams[i].cursor;

		sbmsg_session_cursor_open(cursor, session, subqueues[i], GetActiveSnapshot());
		sbmsg_cursor_where(cursor, 3, cursor == leased ? BTGreaterStrategyNumber : BTEqualStrategyNumber, 0);
		sbmsg_cursor_where(cursor, 4, BTGreaterEqualStrategyNumber, from_number);
	}
	return MAX_STREAMS;
}

static int
open_streams(Stream *streams, const Receiver *receiver, int64 from_number, text *session_id)
{
	Address source = receiver->source;

	if (session_id != NULL && sbmsg_has_sessions(source))
		return open_session_streams(streams, (Session){receiver->store, source.entity, session_id}, from_number);

	sbmsg_message_cursor_open(&streams[0].cursor, receiver->store, GetActiveSnapshot(), sbmsg_address_mailbox(source), from_number);
	if (source.subqueue != SUBQUEUE_MAIN)
		return 1;
	sbmsg_message_cursor_open(&streams[1].cursor, receiver->store, GetActiveSnapshot(),
							  MailboxOf(source.entity->id, SUBQUEUE_SCHEDULED), from_number);
	return 2;
}

static Stream *
earliest(Stream *streams, int count)
{
	Stream *found = NULL;

	for (Stream *stream = streams; stream < streams + count; stream++)
	{
		if (stream->has_head && (found == NULL || stream->head.sequence_number < found->head.sequence_number))
			found = stream;
	}
	return found;
}

static void
show(Receiver *receiver, Message message)
{
	const Entity *entity = receiver->source.entity;
	LedgerEntry seen;

	if (message.lease.session_lock != 0)
	{
		message.lease.until = sbmsg_session_lock_end(receiver->store, entity, message.lease.session_lock);
		if (message.lease.until == NEVER)
			sbmsg_lease_clear(&message);
	}
	if (!RecoveryInProgress())
		sbmsg_recall_deliveries(entity, &message, &seen);
	sbmsg_receiver_emit(receiver, &message);
}

/* Scheduled messages are included. */
void
sbmsg_browse(Receiver *receiver, int64 from_number, text *session_id)
{
	Stream streams[MAX_STREAMS];
	Stream *next;
	int count;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	count = open_streams(streams, receiver, from_number, session_id);
	for (int i = 0; i < count; i++)
		advance(&streams[i], from_number, session_id);

	while (receiver->received < receiver->max_messages && (next = earliest(streams, count)) != NULL)
	{
		show(receiver, next->head);
		advance(next, from_number, session_id);
	}

	for (int i = 0; i < count; i++)
		sbmsg_cursor_close(&streams[i].cursor);
	PopActiveSnapshot();
}
