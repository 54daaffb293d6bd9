/*
 * opening.c
 *		Answering a client's open: the capabilities that it asks for, and its client id.
 *
 * A JMS client asks to be the only connection with its container id.  Among gateways, that claim is
 * an advisory lock of the connection that listens, and so ends if the gateway dies.  Such a lock
 * does not keep out its own holder, so each gateway has a table of its claims too.
 */
#include "amqp/opening.h"
#include "base/program.h"
#include "db/row.h"
#include "db/strand.h"
#include "wire/writer.h"

#define SOLE_CONNECTION "sole-connection-for-container"

/* Each takes a place in the server's table of locks, which others need too. */
#define MAX_CLAIMS 1024

/* The gateway that a client has just left may not have freed its id yet. */
#define MAX_TRIES 10
#define RETRY_MS 100

#define LOCK_KEY "hashtextextended('sbmsg client ' || $1::text, 0)"

typedef struct Claim
{
	Connection *connection; /* NULL once that has gone, while a job is unfinished */
	char *digest;			/* of the client id */
	GByteArray *offers;
	bool is_asking;
	bool is_held;
	int tries;
	struct event *retry_timer;
} Claim;

static GHashTable *claims; /* by digest */
static Strand *strand;

static void
free_claim(Claim *claim)
{
	if (claim->is_held)
	{
		Job *job = job_new_without_token(NULL, NULL);

		job_query(job, "SELECT pg_advisory_unlock(" LOCK_KEY ")");
		job_text(job, claim->digest);
		strand_submit(strand, job);
	}
	event_free(claim->retry_timer);
	g_byte_array_unref(claim->offers);
	g_free(claim->digest);
	g_free(claim);
}

static void
refuse_client_id(Connection *connection)
{
	Failure failure;

	failure_set(&failure, FAILURE_CLIENT_ID_TAKEN, "Another connection has this client id.");
	connection_close(connection, &failure);
}

static void
on_answered(const Job *job, const Failure *failure, void *context)
{
	Claim *claim = context;
	Connection *connection = claim->connection;

	claim->is_asking = false;
	claim->is_held = failure == NULL && row_bool((Row){job_result(job, 0), 0}, 0);
	if (connection == NULL)
		free_claim(claim);
	else if (failure != NULL)
		connection_close(connection, failure);
	else if (!claim->is_held && ++claim->tries < MAX_TRIES)
		timer_set(claim->retry_timer, RETRY_MS);
	else if (!claim->is_held)
		refuse_client_id(connection);
	else if (!connection->transport->is_open)
	{
		transport_open(connection->transport, bytes_of_array(claim->offers));
		connection_wake(connection);
	}
}

static void
ask(Claim *claim)
{
	Job *job = job_new(credentials_find(claim->connection->credentials, ""), on_answered, claim);

	job_query(job, "SELECT pg_try_advisory_lock(" LOCK_KEY ")");
	job_text(job, claim->digest);
	claim->is_asking = true;
	strand_submit(strand, job);
}

static void
on_retry_due(evutil_socket_t socket, short what, void *claim)
{
	ask(claim);
}

static void
claim_client_id(Connection *connection, Bytes client_id, GByteArray *offers)
{
	g_autofree char *digest =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, client_id.data, client_id.size);
	Failure failure;
	Claim *claim;

	if (g_hash_table_contains(claims, digest))
	{
		refuse_client_id(connection);
		return;
	}
	if (g_hash_table_size(claims) >= MAX_CLAIMS)
	{
		failure_set(&failure, FAILURE_LIMIT_EXCEEDED,
					"A gateway takes at most %d connections that have client ids.", MAX_CLAIMS);
		connection_close(connection, &failure);
		return;
	}
	claim = connection->claim = g_new0(Claim, 1);
	claim->connection = connection;
	claim->digest = g_steal_pointer(&digest);
	claim->offers = g_byte_array_ref(offers);
	claim->retry_timer = evtimer_new(event_loop, on_retry_due, claim);
	g_hash_table_insert(claims, claim->digest, claim);
	ask(claim);
}

/* Without a client id, Qpid JMS makes up "ID:UUID:NUMBER", which no other connection can have. */
static bool
is_generated(const char *container_id)
{
	return container_id != NULL &&
		   g_regex_match_simple("^ID:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:[0-9]+$",
								container_id, 0, 0);
}

void
opening_begin(Connection *connection, const Frame *open)
{
	static const char *const served[] = {SOLE_CONNECTION, "ANONYMOUS-RELAY", "DELAYED_DELIVERY",
										 "SHARED-SUBS"};
	const AmqpValue *desired = &open->fields[OPEN_DESIRED_CAPABILITIES];
	g_autoptr(GByteArray) offers = g_byte_array_new();
	const char *offered[G_N_ELEMENTS(served)];
	size_t count = 0;

	/* A stranger must not keep others out, so one that has not logged in is promised nothing. */
	if (!peer_is_stranger(connection->peer))
	{
		for (size_t i = 0; i < G_N_ELEMENTS(served); i++)
		{
			if (amqp_has_symbol(desired, served[i]))
				offered[count++] = served[i];
		}
	}
	if (count > 0)
		amqp_put_text_array(offers, AMQP_SYMBOL, offered, count);

	if (count > 0 && amqp_has_symbol(desired, SOLE_CONNECTION) &&
		!is_generated(connection->transport->container_id))
		claim_client_id(connection, open->fields[OPEN_CONTAINER_ID].content, offers);
	else
		transport_open(connection->transport, bytes_of_array(offers));
}

void
opening_end(Connection *connection)
{
	Claim *claim = g_steal_pointer(&connection->claim);

	if (claim == NULL)
		return;
	g_hash_table_remove(claims, claim->digest);
	claim->connection = NULL;
	if (!claim->is_asking)
		free_claim(claim);
}

static void
claim_again(void *digest, void *pointer, void *unused)
{
	Claim *claim = pointer;

	if (!claim->is_held)
		return;
	claim->is_held = false;
	claim->tries = 0;
	ask(claim);
}

void
openings_restart(void)
{
	if (claims == NULL)
	{
		claims = g_hash_table_new(g_str_hash, g_str_equal);
		strand = strand_new_for_listening();
	}
	g_hash_table_foreach(claims, claim_again, NULL);
}
