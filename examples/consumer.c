/*
 * consumer.c
 *		Ship orders: wait, receive, work, complete.
 *
 * Usage: consumer [NAME]
 *
 * Run as many as you like; they share the queue.  Each reconnects when it
 * loses the server, and stops cleanly on SIGINT or SIGTERM.  To adapt it,
 * change QUEUE and handle_message().
 *
 * The connection comes from libpq's environment: PGHOST, PGDATABASE and so on.
 */
#define _GNU_SOURCE 1 /* for ppoll() */

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libpq-fe.h>

#define QUEUE "orders"

/* A whole batch must be worked within the queue's lock_duration. */
#define BATCH_SIZE "5"

#define MIN_RECONNECT_MS 100
#define MAX_RECONNECT_MS 5000
#define CANCEL_AGAIN_MS 100
#define FOREVER (-1)

#define SQLSTATE_LOCK_LOST "SB004"

typedef struct Message
{
	const char *lock_token;
	const char *id;
	const char *delivery_count;
	const char *body;
} Message;

static const char *consumer_name = "consumer";
static volatile sig_atomic_t stopping = false;
static sigset_t stop_signals;

static void
request_stop(int signo)
{
	(void) signo;
	stopping = true;
}

static void
catch_stop_signals(void)
{
	struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};

	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGINT);
	sigaddset(&stop_signals, SIGTERM);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/*
 * Sleep until fd (if not -1) is readable, the time is up or we are told to
 * stop.  The signals are held back between the test and the sleep, where one
 * would otherwise go unnoticed.
 */
static void
sleep_unless_stopping(int fd, int timeout_ms)
{
	struct pollfd input = {.fd = fd, .events = POLLIN};
	struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
	sigset_t usual;

	sigprocmask(SIG_BLOCK, &stop_signals, &usual);
	if (!stopping)
		ppoll(&input, 1, timeout_ms == FOREVER ? NULL : &timeout, &usual);
	sigprocmask(SIG_SETMASK, &usual, NULL);
}

static bool
succeeded(const PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);

	return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

static void
report_error(const PGconn *conn)
{
	fprintf(stderr, "%s: %s", consumer_name, PQerrorMessage(conn));
}

static void
report_message(const Message *message, const char *outcome)
{
	printf("%s: %s, delivery %s: %s\n", consumer_name, message->id, message->delivery_count,
		   outcome);
}

/*
 * The application's work.  Returns NULL, or a malloc'd reason for failing.
 *
 * A message comes again if its consumer dies before completing it, so doing
 * the work twice must be harmless: hence ON CONFLICT.
 */
static char *
handle_message(PGconn *conn, const Message *message)
{
	const char *params[] = {message->body, consumer_name};
	char *failure = NULL;
	PGresult *result;

	result = PQexecParams(conn,
						  "INSERT INTO shipments (order_id, quantity, shipped_by)"
						  " SELECT id, quantity, $2"
						  " FROM jsonb_to_record($1) AS (id bigint, quantity int)"
						  " ON CONFLICT (order_id) DO NOTHING",
						  2, NULL, params, NULL, NULL, 0);
	if (!succeeded(result))
	{
		const char *reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

		failure = strdup(reason ? reason : PQerrorMessage(conn));
		if (failure == NULL)
			abort();
	}
	PQclear(result);
	return failure;
}

/*
 * Run a settlement, whose $1 is the lock token and whose $2, if there is an
 * error to record, is that error.  Returns false on any failure but a lost
 * lock.
 */
static bool
settle(PGconn *conn, const Message *message, const char *sql, const char *error,
	   const char *outcome)
{
	const char *params[] = {message->lock_token, error};
	PGresult *result = PQexecParams(conn, sql, error ? 2 : 1, NULL, params, NULL, NULL, 0);
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	bool settled = true;

	if (succeeded(result))
		report_message(message, outcome);
	else if (sqlstate != NULL && strcmp(sqlstate, SQLSTATE_LOCK_LOST) == 0)
		report_message(message, "lock lost"); /* it is no longer ours */
	else
	{
		report_error(conn);
		settled = false;
	}
	PQclear(result);
	return settled;
}

/* Work on one message and settle it.  Returns false as settle() does. */
static bool
process_message(PGconn *conn, const Message *message)
{
	char *failure;
	bool settled;

	/* Another consumer can have it at once, and the delivery is not counted. */
	if (stopping)
		return settle(conn, message, "SELECT sb.release($1)", NULL, "released");

	failure = handle_message(conn, message);
	if (failure == NULL)
		return settle(conn, message, "SELECT sb.complete($1)", NULL, "completed");

	/* It comes back after the queue's retry_delay, or is dead-lettered. */
	settled = settle(conn, message, "SELECT sb.abandon($1, error => $2)", failure, "abandoned");
	free(failure);
	return settled;
}

/*
 * Receive a batch and settle each message of it.  After a failure the rest
 * are left alone: they come back when their locks lapse.
 */
static bool
process_batch(PGconn *conn)
{
	PGresult *batch = PQexec(conn, "SELECT lock_token, message_id, delivery_count, body"
								   " FROM sb.receive('" QUEUE "', " BATCH_SIZE ")");
	bool ok = succeeded(batch);

	if (!ok)
		report_error(conn);

	for (int row = 0; ok && row < PQntuples(batch); row++)
	{
		Message message = {
			.lock_token = PQgetvalue(batch, row, 0),
			.id = PQgetvalue(batch, row, 1),
			.delivery_count = PQgetvalue(batch, row, 2),
			.body = PQgetvalue(batch, row, 3),
		};

		ok = process_message(conn, &message);
	}
	PQclear(batch);
	return ok;
}

/*
 * Ask the server to end the running statement, and give it a moment to
 * answer.  A request that overtakes its statement is ignored, so the caller
 * repeats it.
 */
static bool
cancel_statement(PGconn *conn)
{
	struct pollfd input = {.fd = PQsocket(conn), .events = POLLIN};
	PGcancel *cancel = PQgetCancel(conn);
	char error[256];
	bool sent = PQcancel(cancel, error, sizeof(error));

	PQfreeCancel(cancel);
	if (sent)
		poll(&input, 1, CANCEL_AGAIN_MS);
	return sent;
}

/*
 * Sleep in the server until there may be something to receive.  Returns false
 * on failure, or if told to stop.  A wait takes no messages, which is why it
 * is the one statement that we cancel.
 */
static bool
wait_for_messages(PGconn *conn)
{
	bool ok = PQsendQuery(conn, "CALL sb.wait('{" QUEUE "}', '30 s')");
	PGresult *result;

	while (ok && PQisBusy(conn))
	{
		if (!stopping)
			sleep_unless_stopping(PQsocket(conn), FOREVER);
		else if (!cancel_statement(conn))
			return false;
		ok = PQconsumeInput(conn);
	}

	while (ok && (result = PQgetResult(conn)) != NULL)
	{
		ok = succeeded(result);
		PQclear(result);
	}

	if (!ok && !stopping)
		report_error(conn);
	return ok && !stopping;
}

static PGconn *
connect_to_server(void)
{
	const char *keywords[] = {"application_name", "connect_timeout", NULL};
	const char *values[] = {consumer_name, "10", NULL};

	return PQconnectdbParams(keywords, values, 0);
}

int
main(int argc, char **argv)
{
	int delay_ms = MIN_RECONNECT_MS;

	if (argc > 2)
	{
		fprintf(stderr, "usage: consumer [NAME]\n");
		return EXIT_FAILURE;
	}
	if (argc == 2)
		consumer_name = argv[1];

	setvbuf(stdout, NULL, _IOLBF, 0);
	catch_stop_signals();

	/* Whatever goes wrong, start again on a new connection, ever more slowly. */
	while (!stopping)
	{
		PGconn *conn = connect_to_server();

		if (PQstatus(conn) != CONNECTION_OK)
			report_error(conn);
		else
		{
			while (!stopping && wait_for_messages(conn) && process_batch(conn))
				delay_ms = MIN_RECONNECT_MS;
		}
		PQfinish(conn);

		sleep_unless_stopping(-1, delay_ms);
		delay_ms = delay_ms < MAX_RECONNECT_MS / 2 ? delay_ms * 2 : MAX_RECONNECT_MS;
	}

	printf("%s: stopped\n", consumer_name);
	return EXIT_SUCCESS;
}
