/*
 * fuzz_sasl.c
 *		Any bytes as the start of a connection, with stand-ins for the socket and
 *		the database.  Nobody is logged in unless the database has agreed.
 *
 * The first byte chooses the size of the pieces, and what the database does.
 */
#include "amqp/sasl.h"
#include "db/strand.h"
#include "fuzz.h"
#include "transport/frame.h"

typedef enum Verdict
{
	KEY_IS_GOOD,
	KEY_IS_BAD,
	CLIENT_LEAVES_FIRST,
	NUM_VERDICTS
} Verdict;

struct Peer
{
	struct evbuffer *input;
	struct evbuffer *output;
	const PeerHandler *handler; /* NULL once SASL is done with it */
	void *state;
	bool is_paused;
	bool has_good_key;
};

static Job *pending;

void
peer_set_handler(Peer *peer, const PeerHandler *handler, void *state)
{
	peer->handler = handler;
	peer->state = state;
}

struct evbuffer *
peer_input(Peer *peer)
{
	g_assert(peer->handler != NULL);
	return peer->input;
}

struct evbuffer *
peer_output(Peer *peer)
{
	g_assert(peer->handler != NULL);
	return peer->output;
}

void
peer_pause(Peer *peer, bool paused)
{
	peer->is_paused = paused;
}

void
peer_mark_authenticated(Peer *peer)
{
	g_assert(peer->has_good_key);
}

void
peer_close(Peer *peer)
{
	g_assert(peer->handler != NULL);
	peer->handler = NULL;
}

const char *
peer_name(const Peer *peer)
{
	return "client";
}

Strand *
strand_new(void)
{
	return NULL;
}

void
strand_submit(Strand *strand, Job *job)
{
	g_assert(pending == NULL && job->token != NULL && g_str_is_ascii(job->token));
	pending = job;
}

void
strand_release(Strand *strand)
{
}

static void
on_negotiated(Peer *peer, Credentials *credentials)
{
	g_assert((credentials_find(credentials, "queue") != NULL) == peer->has_good_key);
	g_assert(memcmp(evbuffer_pullup(peer->input, PROTOCOL_HEADER_SIZE), AMQP_PROTOCOL_HEADER,
					PROTOCOL_HEADER_SIZE) == 0);
	credentials_free(credentials);
	peer->handler = NULL;
}

static void
leave(Peer *peer)
{
	const PeerHandler *handler = g_steal_pointer(&peer->handler);

	if (handler != NULL)
		handler->ended(peer->state);
}

static void
answer(Peer *peer, Verdict verdict)
{
	Job *job = g_steal_pointer(&pending);
	Failure failure = {FAILURE_UNAUTHORIZED, "bad key"};

	g_assert(peer->is_paused);
	if (verdict == CLIENT_LEAVES_FIRST)
		leave(peer);
	peer->has_good_key = verdict == KEY_IS_GOOD;
	job->callback(job, verdict == KEY_IS_BAD ? &failure : NULL, job->context);
	job_free(job);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Peer peer = {.input = evbuffer_new(), .output = evbuffer_new()};
	Bytes input = {data, size};
	uint64_t choice = draw(&input, 1);

	sasl_negotiate(&peer, on_negotiated);
	while (input.size > 0 && peer.handler != NULL)
	{
		Bytes piece = draw_bytes(&input, 1 + choice / NUM_VERDICTS);

		evbuffer_add(peer.input, piece.data, piece.size);
		peer.handler->readable(peer.state);
		if (pending != NULL)
			answer(&peer, choice % NUM_VERDICTS);
	}
	leave(&peer);
	evbuffer_free(peer.input);
	evbuffer_free(peer.output);
	return 0;
}
