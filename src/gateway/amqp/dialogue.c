/*
 * dialogue.c
 *		Keeping frames that come out of turn from Proton.
 */
#include "amqp/dialogue.h"

/* What the client does on one of its handles. */
typedef enum HandleState
{
	HANDLE_UNUSED,
	HANDLE_RECEIVING,
	HANDLE_SENDING,
	HANDLE_AMID_MESSAGE,
} HandleState;

typedef struct Channel
{
	GHashTable *handles;
	SessionWindow window;
} Channel;

static bool
refuse(Failure *failure, const char *description)
{
	return failure_set(failure, FAILURE_FRAMING, "%s", description);
}

static Channel *
find_channel(const Dialogue *dialogue, uint16_t number)
{
	return g_hash_table_lookup(dialogue->channels, GUINT_TO_POINTER(number));
}

static void
free_channel(void *pointer)
{
	Channel *channel = pointer;

	g_hash_table_unref(channel->handles);
	g_free(channel);
}

static HandleState
handle_state(const Channel *channel, uint32_t handle)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(channel->handles, GUINT_TO_POINTER(handle)));
}

static void
set_handle_state(Channel *channel, uint32_t handle, HandleState state)
{
	if (state == HANDLE_UNUSED)
		g_hash_table_remove(channel->handles, GUINT_TO_POINTER(handle));
	else
		g_hash_table_insert(channel->handles, GUINT_TO_POINTER(handle), GINT_TO_POINTER(state));
}

static bool
admit_begin(Dialogue *dialogue, const Frame *frame, Failure *failure)
{
	Channel *channel;

	if (find_channel(dialogue, frame->channel) != NULL || frame_has(frame, BEGIN_REMOTE_CHANNEL))
		return refuse(failure, "A session was begun twice.");
	channel = g_new0(Channel, 1);
	channel->handles = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(dialogue->channels, GUINT_TO_POINTER(frame->channel), channel);
	return true;
}

static bool
admit_attach(Channel *channel, const Frame *frame, Failure *failure)
{
	int64_t handle = frame_number(frame, ATTACH_HANDLE);

	/* To Proton, a larger handle means that the link is not attached. */
	if (handle > INT32_MAX || handle_state(channel, handle) != HANDLE_UNUSED)
		return refuse(failure, "A link's handle is in use, or too large.");
	set_handle_state(channel, handle, frame_flag(frame, ATTACH_IS_RECEIVER) ? HANDLE_RECEIVING : HANDLE_SENDING);
	return true;
}

static bool
admit_transfer(Channel *channel, const Frame *frame, Failure *failure)
{
	uint32_t handle = frame_number(frame, TRANSFER_HANDLE);
	HandleState state = handle_state(channel, handle);
	bool goes_on = frame_flag(frame, TRANSFER_MORE) && !frame_flag(frame, TRANSFER_ABORTED);

	if (state == HANDLE_UNUSED || state == HANDLE_RECEIVING)
		return refuse(failure, "A message was sent without a link for it.");
	if (state == HANDLE_SENDING && !frame_has(frame, TRANSFER_DELIVERY_ID))
		return refuse(failure, "A message's first frame has no delivery id.");
	set_handle_state(channel, handle, goes_on ? HANDLE_AMID_MESSAGE : HANDLE_SENDING);
	return true;
}

/* Proton itself refuses a flow or a detach with an unknown handle. */
static bool
admit_in_session(Dialogue *dialogue, const Frame *frame, Failure *failure)
{
	Channel *channel = find_channel(dialogue, frame->channel);

	if (channel == NULL)
		return refuse(failure, "A frame came on a channel that has no session.");
	switch (frame->kind)
	{
		case PERFORMATIVE_ATTACH:
			return admit_attach(channel, frame, failure);
		case PERFORMATIVE_TRANSFER:
			return admit_transfer(channel, frame, failure);
		case PERFORMATIVE_FLOW:
			channel->window.next_id = frame_number(frame, FLOW_NEXT_INCOMING_ID);
			channel->window.size = frame_number(frame, FLOW_INCOMING_WINDOW);
			return true;
		case PERFORMATIVE_DETACH:
			set_handle_state(channel, frame_number(frame, DETACH_HANDLE), HANDLE_UNUSED);
			return true;
		case PERFORMATIVE_END:
			g_hash_table_remove(dialogue->channels, GUINT_TO_POINTER(frame->channel));
			return true;
		default:
			return true;
	}
}

bool
dialogue_admit(Dialogue *dialogue, const Frame *frame, Failure *failure)
{
	if (frame->kind == PERFORMATIVE_NONE)
		return true;
	if ((frame->kind == PERFORMATIVE_OPEN) != (dialogue->channels == NULL))
		return refuse(failure, "A connection must be opened first, and only once.");

	switch (frame->kind)
	{
		case PERFORMATIVE_OPEN:
			dialogue->channels = g_hash_table_new_full(NULL, NULL, NULL, free_channel);
			return true;
		case PERFORMATIVE_CLOSE:
			return true;
		case PERFORMATIVE_BEGIN:
			return admit_begin(dialogue, frame, failure);
		default:
			return admit_in_session(dialogue, frame, failure);
	}
}

void
dialogue_clear(Dialogue *dialogue)
{
	g_clear_pointer(&dialogue->channels, g_hash_table_unref);
}

SessionWindow
dialogue_window(const Dialogue *dialogue, uint16_t channel)
{
	return find_channel(dialogue, channel)->window;
}
