/*
 * connector.c
 *		Connecting to the database without stalling the event loop.
 *
 * Even libpq's non-blocking calls block to look up a host's name, and they
 * apply no timeout, so would never get past a host that does not answer.  Each
 * attempt therefore makes the blocking call, in a thread of its own.  These are
 * the gateway's only threads, and they touch nothing but their Connector.
 */
#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/program.h"
#include "db/connector.h"
#include "db/conninfo.h"

#define DEFAULT_TIMEOUT "10"

#define MAX_KEYWORDS 12

/* As libpq takes them. */
typedef struct Parameters
{
	const char *keywords[MAX_KEYWORDS];
	const char *values[MAX_KEYWORDS];
} Parameters;

/* Counted references: the owner has one, and so has a thread that is running. */
struct Connector
{
	ConnectorCallback callback;
	void *owner;
	int signal; /* an eventfd, to which the thread writes when it is done */
	struct event *on_signal;
	GThread *thread;

	/* These are the thread's, until it has been joined. */
	bool has_connected;
	PGconn *connection;
	char *refusal;
};

static void
clear(void *pointer)
{
	Connector *connector = pointer;

	PQfinish(connector->connection);
	g_free(connector->refusal);
	close(connector->signal);
}

/*
 * With "only", the parameters name just the server that it tried last, and take that in any role.
 */
static Parameters
make_parameters(const PGconn *only)
{
	const char *timeout = g_getenv("PGCONNECT_TIMEOUT") ? NULL : DEFAULT_TIMEOUT;

	/*
	 * A connection string overrides what precedes dbname, and is overridden by what follows.  NULL
	 * is no value.
	 */
	return (Parameters){{"fallback_application_name", "keepalives_idle", "keepalives_interval",
						 "tcp_user_timeout", "connect_timeout", "dbname", "client_encoding", "host",
						 "hostaddr", "port", "target_session_attrs", NULL},
						{PROGRAM_NAME, "20", "5", "40000", timeout, settings.dbname, "UTF8",
						 PQhost(only), PQhostaddr(only), PQport(only), only ? "any" : NULL, NULL}};
}

/*
 * Why a connection that has failed is not worth waiting for, as a new string; or NULL.
 *
 * libpq stops at a server that turns us away, so only the last that it tried can have.
 * But it also fails if no server has the role that was asked for, as amid a failover.
 */
static char *
find_refusal(PGconn *failed)
{
	Parameters all = make_parameters(NULL);
	Parameters last = make_parameters(failed);
	char *refusal = conninfo_find_fault(failed);
	PGconn *again;

	if (refusal != NULL)
		return refusal;
	if (PQpingParams(all.keywords, all.values, true) == PQPING_NO_ATTEMPT)
		return g_strdup(PQerrorMessage(failed));
	if (PQpingParams(last.keywords, last.values, true) != PQPING_OK)
		return NULL;

	/* The server may have come up since we failed, so it is a second failure that counts. */
	again = PQconnectdbParams(last.keywords, last.values, true);
	if (PQstatus(again) != CONNECTION_OK)
		refusal = g_strdup(PQerrorMessage(again));
	PQfinish(again);
	return refusal;
}

static void
attempt(Connector *connector)
{
	Parameters parameters = make_parameters(NULL);

	g_clear_pointer(&connector->refusal, g_free);
	connector->connection = PQconnectdbParams(parameters.keywords, parameters.values, true);
	if (PQstatus(connector->connection) == CONNECTION_OK)
		connector->has_connected = true;
	else if (!connector->has_connected)
		connector->refusal = find_refusal(connector->connection);
}

static void *
run_thread(void *argument)
{
	Connector *connector = argument;

	attempt(connector);
	eventfd_write(connector->signal, 1);
	g_atomic_rc_box_release_full(connector, clear);
	return NULL;
}

static void
on_signal(evutil_socket_t signal, short what, void *argument)
{
	Connector *connector = argument;
	eventfd_t count;

	eventfd_read(signal, &count);
	g_thread_join(g_steal_pointer(&connector->thread));
	connector->callback(connector->owner, g_steal_pointer(&connector->connection),
						connector->refusal);
}

Connector *
connector_new(ConnectorCallback callback, void *owner)
{
	Connector *connector = g_atomic_rc_box_new0(Connector);

	connector->callback = callback;
	connector->owner = owner;
	connector->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (connector->signal < 0)
		g_error("could not create an eventfd: %s", g_strerror(errno));
	connector->on_signal = event_new(event_loop, connector->signal, EV_READ, on_signal, connector);
	return connector;
}

void
connector_start(Connector *connector)
{
	g_assert(connector->thread == NULL);
	event_add(connector->on_signal, NULL);
	connector->thread = g_thread_new("connector", run_thread, g_atomic_rc_box_acquire(connector));
}

void
connector_free(Connector *connector)
{
	event_free(connector->on_signal);
	g_clear_pointer(&connector->thread, g_thread_unref);
	g_atomic_rc_box_release_full(connector, clear);
}
