/*
 * sasl.c
 *		The exchange that precedes AMQP proper.
 *
 * Only PLAIN proves anything.  The other mechanisms, like skipping SASL
 * altogether, leave the client to put tokens on $cbs.
 */
#include "amqp/sasl.h"
#include "db/strand.h"
#include "transport/frame.h"
#include "wire/writer.h"

#define SASL_PROTOCOL_HEADER "AMQP\3\1\0\0"
#define MAX_PLAIN_SIZE 1024

#define SASL_MECHANISMS 0x40
#define SASL_INIT 0x41
#define SASL_OUTCOME 0x44

typedef enum SaslCode
{
	SASL_OK = 0,
	SASL_REFUSED = 1,
	SASL_TRY_LATER = 4,
} SaslCode;

typedef enum SaslStage
{
	AWAITING_FIRST_HEADER,
	AWAITING_INIT,
	AWAITING_DATABASE,
	AWAITING_AMQP_HEADER,
} SaslStage;

typedef struct Sasl
{
	Peer *peer; /* NULL if it has gone while the database is asked */
	SaslStage stage;
	Credentials *credentials;
	SaslSequel sequel;
} Sasl;

static void
on_ended(void *state)
{
	Sasl *sasl = state;

	sasl->peer = NULL;
	if (sasl->stage != AWAITING_DATABASE)
	{
		credentials_free(sasl->credentials);
		g_free(sasl);
	}
}

static void
hang_up(void *state)
{
	peer_close(((Sasl *) state)->peer);
	on_ended(state);
}

static GByteArray *
begin_frame(uint64_t descriptor)
{
	GByteArray *frame = g_byte_array_new();

	frame_begin(frame, FRAME_SASL, 0, descriptor);
	return frame;
}

static void
send_frame(Sasl *sasl, GByteArray *frame)
{
	frame_finish(frame, 0);
	evbuffer_add(peer_output(sasl->peer), frame->data, frame->len);
	g_byte_array_unref(frame);
}

static void
offer_mechanisms(Sasl *sasl)
{
	static const char *const mechanisms[] = {"MSSBCBS", "PLAIN", "ANONYMOUS"};
	GByteArray *frame = begin_frame(SASL_MECHANISMS);

	amqp_put_text_array(frame, AMQP_SYMBOL, mechanisms, G_N_ELEMENTS(mechanisms));
	send_frame(sasl, frame);
	sasl->stage = AWAITING_INIT;
}

static void on_readable(void *state);

static void
conclude(Sasl *sasl, SaslCode code)
{
	GByteArray *frame = begin_frame(SASL_OUTCOME);

	amqp_put_integer(frame, AMQP_UBYTE, code);
	amqp_put_null(frame); /* additional-data */
	send_frame(sasl, frame);
	sasl->stage = AWAITING_AMQP_HEADER;
	if (code == SASL_OK)
		on_readable(sasl);
	else
		hang_up(sasl);
}

static void
on_key_checked(const Job *job, const Failure *failure, void *context)
{
	Sasl *sasl = context;

	sasl->stage = AWAITING_AMQP_HEADER;
	if (sasl->peer == NULL)
	{
		on_ended(sasl);
		return;
	}
	peer_pause(sasl->peer, false);
	if (failure == NULL)
	{
		peer_mark_authenticated(sasl->peer);
		conclude(sasl, SASL_OK);
	}
	else
	{
		if (failure->kind == FAILURE_UNAUTHORIZED)
			log_refused_login(peer_name(sasl->peer), failure->description);
		else
			log_line("%s: could not log in: %s", peer_name(sasl->peer), failure->description);
		conclude(sasl, failure->kind == FAILURE_UNAUTHORIZED ? SASL_REFUSED : SASL_TRY_LATER);
	}
}

/* The response is an identity to act as, which means nothing here, the key's name and the key. */
static bool
take_plain_key(Sasl *sasl, const AmqpValue *response)
{
	char text[MAX_PLAIN_SIZE + 1] = {0};
	const char *end = text + MIN(response->content.size, MAX_PLAIN_SIZE);
	const char *name;
	const char *key;

	if (response->type != AMQP_BINARY || response->content.size > MAX_PLAIN_SIZE)
		return false;
	memcpy(text, response->content.data, response->content.size);
	name = strchr(text, '\0') + 1;
	key = name < end ? strchr(name, '\0') + 1 : end;
	if (key >= end || strchr(key, '\0') != end)
		return false;
	credentials_set_key(sasl->credentials, name, key);
	return true;
}

static void
check_key(Sasl *sasl)
{
	Strand *strand = strand_new();

	sasl->stage = AWAITING_DATABASE;
	peer_pause(sasl->peer, true);
	strand_submit(strand, job_new(credentials_find(sasl->credentials, ""), on_key_checked, sasl));
	strand_release(strand);
}

static void
read_init(Sasl *sasl)
{
	struct evbuffer *input = peer_input(sasl->peer);
	Frame frame;
	Failure failure;
	FrameStatus status = frame_peek(input, FRAME_SASL, &frame, &failure);
	AmqpValue mechanism;
	AmqpValue response;
	bool is_anonymous;
	bool has_key;

	if (status == FRAME_INCOMPLETE)
		return;
	if (status == FRAME_BAD ||
		!amqp_is_described_as(&frame.performative, SASL_INIT, "amqp:sasl-init:list"))
	{
		conclude(sasl, SASL_REFUSED);
		return;
	}

	mechanism = amqp_field(&frame.performative, 0);
	response = amqp_field(&frame.performative, 1);
	is_anonymous =
		bytes_spell(mechanism.content, "ANONYMOUS") || bytes_spell(mechanism.content, "MSSBCBS");
	has_key = bytes_spell(mechanism.content, "PLAIN") && take_plain_key(sasl, &response);
	evbuffer_drain(input, frame.size);
	if (has_key)
		check_key(sasl);
	else
		conclude(sasl, is_anonymous ? SASL_OK : SASL_REFUSED);
}

static void
read_header(Sasl *sasl)
{
	const unsigned char *header = evbuffer_pullup(peer_input(sasl->peer), PROTOCOL_HEADER_SIZE);
	bool is_first = sasl->stage == AWAITING_FIRST_HEADER;

	if (header == NULL)
		return;
	if (memcmp(header, AMQP_PROTOCOL_HEADER, PROTOCOL_HEADER_SIZE) == 0)
	{
		sasl->sequel(sasl->peer, sasl->credentials);
		g_free(sasl);
		return;
	}

	/* A client that asks for something else is told what we speak. */
	evbuffer_add(peer_output(sasl->peer), is_first ? SASL_PROTOCOL_HEADER : AMQP_PROTOCOL_HEADER,
				 PROTOCOL_HEADER_SIZE);
	if (!is_first || memcmp(header, SASL_PROTOCOL_HEADER, PROTOCOL_HEADER_SIZE) != 0)
	{
		hang_up(sasl);
		return;
	}
	evbuffer_drain(peer_input(sasl->peer), PROTOCOL_HEADER_SIZE);
	offer_mechanisms(sasl);
	read_init(sasl);
}

static void
on_readable(void *state)
{
	Sasl *sasl = state;

	if (sasl->stage == AWAITING_INIT)
		read_init(sasl);
	else
		read_header(sasl);
}

void
sasl_negotiate(Peer *peer, SaslSequel sequel)
{
	static const PeerHandler handler = {
		.readable = on_readable, .stop = hang_up, .ended = on_ended};
	Sasl *sasl = g_new0(Sasl, 1);

	sasl->peer = peer;
	sasl->credentials = credentials_new();
	sasl->sequel = sequel;
	peer_set_handler(peer, &handler, sasl);
}
