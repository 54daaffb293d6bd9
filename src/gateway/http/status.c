/*
 * status.c
 *		--status-listen: /livez, /readyz and /metrics.
 *
 * Its clients are not peers, and have a limit of their own.  Otherwise a crowd
 * on the AMQP port would fail a probe, and have a sound gateway restarted.
 * Nobody logs in here, so nothing that is shown names an entity, a key or a
 * client, and nothing asks the database.
 */
#include <errno.h>
#include <inttypes.h>

#include "base/budget.h"
#include "db/pool.h"
#include "http/daemon.h"
#include "http/status.h"
#include "net/endpoint.h"
#include "net/server.h"

#define MAX_CONNECTIONS 64
#define DEADLINE_MS 5000 /* for a connection's whole life, which is one request */
#define ERROR_PAUSE_MS 1000

typedef struct StatusClient
{
	evutil_socket_t socket;
	struct event *deadline;
} StatusClient;

static GQueue clients; /* the oldest first */
static struct addrinfo *addresses;
static GPtrArray *listeners;
static struct event *resume_timer;

/* NULL if it is ready. */
static const char *
why_not_ready(void)
{
	if (!pool_stats().is_usable)
		return "the database is away\n";
	return server_is_listening() ? NULL : "not listening for clients\n";
}

static void
write_metrics(GString *text)
{
	const PoolStats pool = pool_stats();
	const struct
	{
		const char *name;
		uint64_t value;
		const char *help;
	} metrics[] = {
		{"ready", why_not_ready() == NULL, "Whether /readyz succeeds"},
		{"connections", peer_count(), "Open connections of clients"},
		{"unauthenticated_connections", peer_stranger_count(),
		 "Connections that have not yet authenticated"},
		{"connections_accepted_total", counters.connections_accepted, "Connections accepted"},
		{"connections_refused_total", counters.connections_refused,
		 "Connections closed for --max-connections"},
		{"logins_refused_total", counters.logins_refused, "Keys and tokens refused"},
		{"memory_bytes", budget_in_use(), "Memory that counts against --max-memory"},
		{"database_connections", pool.connected, "Connections to the database that are up"},
		{"database_connections_busy", pool.busy,
		 "Connections to the database that are in a transaction"},
		{"operations", pool.jobs, "Operations that run in the database or wait their turn"},
		{"operations_blocked", pool.blocked_jobs,
		 "Operations that wait for a lock in the database"},
		{"operations_succeeded_total", counters.jobs_committed, "Operations that committed"},
		{"operations_failed_total", counters.jobs_failed, "Operations that failed"},
		{"transactions_total", counters.transactions,
		 "Transactions begun; operations may share one"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
	{
		const char *name = metrics[i].name;
		const char *type = g_str_has_suffix(name, "_total") ? "counter" : "gauge";

		g_string_append_printf(text, "# HELP sbmsg_amqp_%s %s.\n", name, metrics[i].help);
		g_string_append_printf(text, "# TYPE sbmsg_amqp_%s %s\n", name, type);
		g_string_append_printf(text, "sbmsg_amqp_%s %" PRIu64 "\n", name, metrics[i].value);
	}
}

/* Returns the status. */
static unsigned
write_page(GString *text, const char *method, const char *path)
{
	const char *trouble = strcmp(path, "/readyz") == 0 ? why_not_ready() : NULL;

	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	if (strcmp(path, "/metrics") == 0)
		write_metrics(text);
	else if (strcmp(path, "/livez") == 0 || strcmp(path, "/readyz") == 0)
		g_string_append(text, trouble ? trouble : "ok\n");
	else
		return MHD_HTTP_NOT_FOUND;
	return trouble ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

/*
 * A response to the first call, which is for the head, makes libmicrohttpd read no body and then
 * hang up.
 */
static enum MHD_Result
on_request(void *argument, struct MHD_Connection *mhd, const char *path, const char *method,
		   const char *version, const char *piece, size_t *size, void **state)
{
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned status = write_page(text, method, path);
	struct MHD_Response *response =
		MHD_create_response_from_buffer(text->len, text->str, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result;

	if (response == NULL)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	MHD_add_response_header(response, "Allow", "GET, HEAD");
	result = MHD_queue_response(mhd, status, response);
	MHD_destroy_response(response);
	return result;
}

/*
 * The socket is libmicrohttpd's to close, which it does when it next runs and finds the connection
 * ended.
 */
static void
hang_up(const StatusClient *client)
{
	shutdown(client->socket, SHUT_RDWR);
}

static void
on_deadline(evutil_socket_t socket, short what, void *client)
{
	hang_up(client);
}

static void
on_connection(void *argument, struct MHD_Connection *mhd, void **state,
			  enum MHD_ConnectionNotificationCode code)
{
	StatusClient *client = *state;

	if (code == MHD_CONNECTION_NOTIFY_STARTED)
	{
		*state = client = g_new(StatusClient, 1);
		client->socket =
			MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
		client->deadline = evtimer_new(event_loop, on_deadline, client);
		timer_set(client->deadline, DEADLINE_MS);
		g_queue_push_tail(&clients, client);
	}
	else
	{
		g_queue_remove(&clients, client);
		event_free(client->deadline);
		g_free(client);
	}
}

/*
 * A probe asks as soon as it connects, so the client that has been here longest is the least likely
 * to be one.
 */
static void
make_room(HttpDaemon *daemon)
{
	/*
	 * A burst is accepted in one turn of the event loop, so some may only be waiting for their
	 * answers.
	 */
	http_daemon_run(daemon);
	if (clients.length < MAX_CONNECTIONS)
		return;
	hang_up(g_queue_peek_head(&clients));
	http_daemon_run(daemon);
}

static void
on_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address,
		  int length, void *daemon)
{
	if (clients.length >= MAX_CONNECTIONS)
		make_room(daemon);
	http_daemon_add(daemon, socket);
}

/*
 * The connection that could not be accepted is still waiting, so trying again at once would spin.
 */
static void
on_accept_error(struct evconnlistener *listener, void *argument)
{
	log_line("could not accept a connection for status: %s", g_strerror(errno));
	evconnlistener_disable(listener);
	timer_set(resume_timer, ERROR_PAUSE_MS);
}

static void
resume_accepting(evutil_socket_t socket, short what, void *argument)
{
	for (unsigned i = 0; i < listeners->len; i++)
		evconnlistener_enable(listeners->pdata[i]);
}

bool
status_configure(void)
{
	if (settings.status_listen == NULL)
		return true;
	addresses = endpoint_resolve("status-listen", settings.status_listen);
	return addresses != NULL;
}

bool
status_start(void)
{
	const struct MHD_OptionItem options[] = {
		{MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
		{MHD_OPTION_NOTIFY_CONNECTION, (intptr_t) on_connection, NULL},
		{MHD_OPTION_END, 0, NULL},
	};
	HttpDaemon *daemon;

	if (addresses == NULL)
		return true;
	daemon = http_daemon_new(on_request, options);
	listeners = g_ptr_array_new();
	resume_timer = evtimer_new(event_loop, resume_accepting, NULL);
	if (daemon == NULL || !endpoint_listen(addresses, on_accept, daemon, listeners))
		return false;
	for (unsigned i = 0; i < listeners->len; i++)
	{
		g_autofree char *name = endpoint_describe_listener(listeners->pdata[i]);

		evconnlistener_set_error_cb(listeners->pdata[i], on_accept_error);
		log_line("serving status on %s", name);
	}
	return true;
}
