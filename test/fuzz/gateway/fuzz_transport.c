/*
 * fuzz_transport.c
 *		Any conversation with the layer of connections, sessions and links.
 *
 * Random bytes seldom make a frame, so the input is a script.  Each step is a
 * well-formed frame from the client, or something that an owner may do.  A
 * model of the client reads the output, and aborts if that breaks the protocol.
 */
#include "fuzz.h"
#include "transport/clearance.h"
#include "transport/endpoint.h"
#include "transport/spacer.h"
#include "wire/writer.h"

/* Few channels and handles, so that steps often meet. */
#define NUMBERS 3
#define CLIENT_FRAME_SIZE 512

/* What the client has been told of a session, and of a link. */
typedef struct SeenSession
{
	GHashTable *links; /* by our handle */
	uint32_t transfers;
	uint32_t deliveries;
} SeenSession;

typedef struct SeenLink
{
	bool is_amid_message;
	uint32_t id;
} SeenLink;

typedef struct World
{
	Bytes script;
	Transport *transport;
	struct evbuffer *output;
	GPtrArray *owned;	  /* endpoints */
	GHashTable *sessions; /* SeenSessions, by our channel */
} World;

static World world;

static uint32_t
choose(uint32_t count)
{
	return draw(&world.script, 1) % count;
}

/* Mostly small, and sometimes where a counter wraps around. */
static uint32_t
choose_count(void)
{
	static const uint32_t rare[] = {INT32_MAX, (uint32_t) INT32_MAX + 1, UINT32_MAX, 1000};
	uint32_t choice = choose(12);

	return choice < 8 ? choice : rare[choice - 8];
}

static void
release(Endpoint *endpoint)
{
	g_ptr_array_remove(world.owned, endpoint);
	endpoint_release(endpoint);
}

static void
on_attached(void *owner, Endpoint *endpoint)
{
	endpoint->owner = &world;
	g_ptr_array_add(world.owned, endpoint);
	if (choose(4) != 1)
		endpoint_attach(endpoint, &(AttachAnswer){0});
}

static void
on_flowed(Endpoint *endpoint, const Flow *flow)
{
	g_assert(!endpoint->client_sends && !endpoint->client_has_left);
}

static void
on_transferred(Endpoint *endpoint, const Transfer *transfer)
{
	g_assert(endpoint->client_sends && !endpoint->client_has_left &&
			 (transfer->is_last || !transfer->is_aborted));
	if (transfer->is_last)
		endpoint_answer(endpoint, transfer->receipt, NULL);
}

static void
on_disposed(Delivery *delivery, const Disposition *disposition)
{
	g_assert(delivery->message == NULL && delivery->owner == &world);
	if (choose(2) == 0)
		delivery_settle(delivery, DELIVERY_ACCEPTED + choose(4), NULL);
	else if (choose(2) == 0)
		delivery_report(delivery, bytes_of_string("\x45"), choose(2)); /* an empty list */
}

static void
on_progressed(Endpoint *endpoint)
{
	g_assert(g_ptr_array_find(world.owned, endpoint, NULL));
}

static void
on_left(Endpoint *endpoint)
{
	if (choose(2) == 0)
		release(endpoint);
}

/*
 * The letters say what to put: a handle, count, flag, name, state or null; and "o" makes the next
 * optional.
 */
static void
put_fields(GByteArray *out, const char *letters)
{
	for (const char *letter = letters; *letter != '\0'; letter++)
	{
		if (*letter == '-' || (*letter == 'o' && (letter++, choose(4) == 1)))
			amqp_put_null(out);
		else if (*letter == 'h' || *letter == 'c')
			amqp_put_integer(out, AMQP_UINT, *letter == 'h' ? choose(NUMBERS) : choose_count());
		else if (*letter == 'f')
			amqp_put_integer(out, AMQP_BOOLEAN, choose(2));
		else if (*letter == 'n')
			amqp_put_string(out, choose(4) == 1 ? "sbmsg-spacer" : "link");
		else
		{
			amqp_put_descriptor(out, DELIVERY_RECEIVED + choose(5));
			amqp_close(out, amqp_open(out, AMQP_LIST));
		}
	}
}

/*
 * A frame that is refused must have changed nothing that matters, so the script goes on after it.
 */
static void
take_frame(GByteArray *bytes)
{
	struct evbuffer *input = evbuffer_new();
	Failure failure;
	Frame frame;

	frame_finish(bytes, 0);
	evbuffer_add(input, bytes->data, bytes->len);
	g_assert(frame_peek(input, FRAME_AMQP, &frame, &failure) == FRAME_WHOLE);
	if (!transport_take_frame(world.transport, &frame, &failure))
		check_failure(&failure);
	evbuffer_free(input);
}

static void
open_connection(void)
{
	g_autoptr(GByteArray) out = g_byte_array_new();
	size_t properties;

	frame_begin(out, FRAME_AMQP, 0, PERFORMATIVE_OPEN);
	put_fields(out, "--");
	amqp_put_integer(out, AMQP_UINT, CLIENT_FRAME_SIZE);
	put_fields(out, "------");
	properties = amqp_open(out, AMQP_MAP);
	amqp_put_symbol(out, "product");
	amqp_put_string(out, choose(2) ? "MSJSClient" : "other");
	amqp_close(out, properties);
	take_frame(out);
}

static void
act_as_client(Performative kind)
{
	static const char *const fields[] = {
		[PERFORMATIVE_BEGIN] = "-cc",
		[PERFORMATIVE_ATTACH] = "nhf",
		[PERFORMATIVE_FLOW] = "cc--ohcoc-ff",
		[PERFORMATIVE_TRANSFER] = "hoc--ff---f",
		[PERFORMATIVE_DISPOSITION] = "fcocfos",
		[PERFORMATIVE_DETACH] = "hf",
		[PERFORMATIVE_END] = "",
	};
	g_autoptr(GByteArray) out = g_byte_array_new();

	frame_begin(out, FRAME_AMQP, choose(NUMBERS), kind);
	put_fields(out, fields[kind]);
	take_frame(out);
}

static void
send_message(Endpoint *endpoint)
{
	static const uint8_t content[3 * CLIENT_FRAME_SIZE];
	GByteArray *message = g_byte_array_append(g_byte_array_new(), content, 1 + 6 * choose(256));
	uint32_t choice = choose(4);

	if (choice == 1)
		delivery_send_settled(endpoint, message);
	else if (choice == 2)
		delivery_send_held(endpoint, message);
	else
	{
		spacer_start(endpoint->session);
		delivery_send(endpoint, content, message, &world);
	}
}

/* What is cleared must go at once. */
static void
use_reservation(Endpoint *endpoint)
{
	const Session *session = endpoint->session;
	Delivery *first = g_queue_peek_head(&endpoint->queued);
	size_t room = MIN_CLEARANCE_ROOM + 8 * choose(256);
	unsigned count = endpoint_count_clearable(endpoint, 1 + choose(4), &room);
	unsigned left = endpoint->queued.length - count;
	bool is_first_in_line = g_queue_peek_head((GQueue *) &session->ready) == endpoint;

	for (unsigned i = 0; i < count; i++)
		delivery_clear(g_queue_peek_nth(&endpoint->queued, i));
	if (count == 0 && !first->has_begun && choose(2) == 0)
		delivery_withdraw(first);
	else if (count == 0 && endpoint_can_send(endpoint) && session->client_window > 0)
		delivery_hold_only_tail(first);
	endpoint_send_cleared(endpoint);
	g_assert(count == 0 || !is_first_in_line || endpoint->queued.length <= left);
}

static void
act_as_owner(Endpoint *endpoint)
{
	uint32_t choice = choose(8);
	Failure failure;

	if (choice == 7 || endpoint->client_has_left)
		release(endpoint);
	else if (choice == 6)
	{
		failure_set(&failure, FAILURE_BUSY, "%*s", 4 * (int) choose(256), "\xc3\xa9");
		endpoint_set_error(endpoint, &failure);
	}
	else if (!endpoint->is_attached)
		endpoint_attach(endpoint, &(AttachAnswer){0});
	else if (endpoint->client_sends)
		endpoint_give_credit(endpoint, choose_count());
	else if (endpoint->has_reservation && choice < 3)
		use_reservation(endpoint);
	else if (choice == 5)
		g_assert(!endpoint_drain(endpoint) || endpoint_room(endpoint) == 0);
	else
		send_message(endpoint);
}

static void
free_seen_session(void *pointer)
{
	g_hash_table_unref(((SeenSession *) pointer)->links);
	g_free(pointer);
}

static void
see_transfer(SeenSession *session, SeenLink *link, const Frame *frame)
{
	if (!link->is_amid_message)
		link->id = session->deliveries++;
	g_assert(frame_number(frame, TRANSFER_DELIVERY_ID) == link->id && frame->payload.size > 0);
	link->is_amid_message = frame_flag(frame, TRANSFER_MORE);
	session->transfers++;
}

static void
see_link_frame(SeenSession *session, const Frame *frame, int handle_field)
{
	void *handle = GUINT_TO_POINTER(frame_number(frame, handle_field));
	SeenLink *link = g_hash_table_lookup(session->links, handle);

	g_assert((link == NULL) == (frame->kind == PERFORMATIVE_ATTACH));
	if (frame->kind == PERFORMATIVE_ATTACH)
		g_hash_table_insert(session->links, handle, g_new0(SeenLink, 1));
	else if (frame->kind == PERFORMATIVE_DETACH)
		g_hash_table_remove(session->links, handle);
	else if (frame->kind == PERFORMATIVE_TRANSFER)
		see_transfer(session, link, frame);
}

static void
see_frame(const Frame *frame)
{
	void *channel = GUINT_TO_POINTER(frame->channel);
	SeenSession *session = g_hash_table_lookup(world.sessions, channel);

	g_assert(frame->size <= CLIENT_FRAME_SIZE);
	if (frame->kind == PERFORMATIVE_OPEN || frame->kind == PERFORMATIVE_CLOSE)
		return;
	g_assert((session == NULL) == (frame->kind == PERFORMATIVE_BEGIN));
	if (frame->kind == PERFORMATIVE_BEGIN)
	{
		session = g_new0(SeenSession, 1);
		session->links = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		g_hash_table_insert(world.sessions, channel, session);
	}
	else if (frame->kind == PERFORMATIVE_END)
		g_hash_table_remove(world.sessions, channel);
	else if (frame->kind == PERFORMATIVE_DISPOSITION)
		g_assert(frame_flag(frame, DISPOSITION_IS_RECEIVER) ||
				 frame_number(frame, DISPOSITION_LAST) < session->deliveries);
	else if (frame->kind == PERFORMATIVE_FLOW)
	{
		g_assert(frame_number(frame, FLOW_INCOMING_WINDOW + 1) == session->transfers);
		if (frame_has(frame, FLOW_HANDLE))
			see_link_frame(session, frame, FLOW_HANDLE);
	}
	else
		see_link_frame(session, frame,
					   frame->kind == PERFORMATIVE_ATTACH ? ATTACH_HANDLE : TRANSFER_HANDLE);
}

static void
read_output(void)
{
	Failure failure;
	Frame frame;

	while (evbuffer_get_length(world.output) > 0)
	{
		g_assert(frame_peek(world.output, FRAME_AMQP, &frame, &failure) == FRAME_WHOLE);
		see_frame(&frame);
		evbuffer_drain(world.output, frame.size);
	}
}

/*
 * No message may wait that has its credit and its window, unless for a reservation or for the
 * spacer's credit.
 */
static void
check_nothing_is_stuck(void)
{
	for (unsigned i = 0; i < world.owned->len; i++)
	{
		const Endpoint *endpoint = world.owned->pdata[i];
		const Session *session = endpoint->session;

		g_assert(!endpoint_can_send(endpoint) || session->client_window == 0 ||
				 world.transport->reservations > 0 ||
				 (session->spacer != NULL && session->spacer->credit == 0));
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const TransportHandler handler = {
		on_attached, on_flowed, on_transferred, on_disposed, on_progressed, on_left, NULL};

	world = (World){{data, size}, NULL, evbuffer_new(), g_ptr_array_new()};
	world.sessions = g_hash_table_new_full(NULL, NULL, NULL, free_seen_session);
	world.transport = transport_new(world.output, 0, &handler, NULL);
	evbuffer_drain(world.output, PROTOCOL_HEADER_SIZE);
	open_connection();
	while (world.script.size > 0)
	{
		Performative step = PERFORMATIVE_BEGIN + choose(10);

		if (step <= PERFORMATIVE_END)
			act_as_client(step);
		else if (world.owned->len > 0)
			act_as_owner(world.owned->pdata[choose(world.owned->len)]);
		if (world.transport->must_resume)
			transport_resume(world.transport);
		read_output();
		check_nothing_is_stuck();
	}
	transport_close(world.transport, NULL);
	read_output();
	transport_free(world.transport);
	evbuffer_free(world.output);
	g_ptr_array_unref(world.owned);
	g_hash_table_unref(world.sessions);
	return 0;
}
