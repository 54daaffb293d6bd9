/*
 * request_reply.c
 *		Ask over a queue, and get the answers in a temporary one.
 *
 * Usage: request_reply serve
 *        request_reply ask TEXT...
 *
 * The server answers each text with its upper case.  The connection comes from
 * libpq's environment: PGHOST, PGDATABASE and so on.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libpq-fe.h>

/* How long an asker waits, and so how long a request is worth answering. */
#define PATIENCE "1 min"

#define ENTITY_NOT_FOUND "SB001"

static PGconn *conn;

/* Exits on an error, unless it has the tolerated SQLSTATE.  Exiting rolls back. */
static PGresult *
query_tolerating(const char *tolerated, const char *sql, int nparams, const char *const *params)
{
	PGresult *result = PQexecParams(conn, sql, nparams, NULL, params, NULL, NULL, 0);
	ExecStatusType status = PQresultStatus(result);
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
		(tolerated != NULL && state != NULL && strcmp(state, tolerated) == 0))
		return result;

	fprintf(stderr, "request_reply: %s", PQerrorMessage(conn));
	exit(EXIT_FAILURE);
}

static PGresult *
query(const char *sql, int nparams, const char *const *params)
{
	return query_tolerating(NULL, sql, nparams, params);
}

static void
execute(const char *sql)
{
	PQclear(query(sql, 0, NULL));
}

/* An asker that has gone has taken its queue with it, which is no failure of ours. */
static void
reply(const char *reply_to, const char *request_id, const char *text)
{
	const char *params[] = {reply_to, text, request_id};
	PGresult *result;

	execute("SAVEPOINT reply");
	result = query_tolerating(ENTITY_NOT_FOUND,
							  "SELECT sb.send($1, upper($2), correlation_id => $3)", 3, params);
	if (PQresultStatus(result) != PGRES_TUPLES_OK)
	{
		execute("ROLLBACK TO reply");
		printf("nobody waits for the answer to \"%s\"\n", text);
		fflush(stdout);
	}
	PQclear(result);
}

/* Taking a request and answering it are one transaction, so it is answered once. */
static void
serve(void)
{
	for (;;)
	{
		PGresult *request;

		execute("CALL sb.wait('{requests}', '1 h')");
		execute("BEGIN");
		request = query("SELECT reply_to, message_id, body"
						" FROM sb.receive('requests', mode => 'receive_and_delete')",
						0, NULL);
		if (PQntuples(request) == 1 && !PQgetisnull(request, 0, 0))
			reply(PQgetvalue(request, 0, 0), PQgetvalue(request, 0, 1), PQgetvalue(request, 0, 2));
		PQclear(request);
		execute("COMMIT");
	}
}

/* The request must commit before the wait begins, so these are two statements. */
static bool
ask(const char *reply_queue, const char *text)
{
	const char *params[] = {reply_queue, text};
	PGresult *request = query("SELECT message_id FROM sb.send_batch('requests', ARRAY[$2::text],"
							  " reply_to => $1, ttl => '" PATIENCE "')",
							  2, params);
	PGresult *answer =
		query("SELECT correlation_id, body"
			  " FROM sb.receive($1, wait => '" PATIENCE "', mode => 'receive_and_delete')",
			  1, params);
	bool answered =
		PQntuples(answer) == 1 && strcmp(PQgetvalue(answer, 0, 0), PQgetvalue(request, 0, 0)) == 0;

	if (answered)
		printf("%s\n", PQgetvalue(answer, 0, 1));
	else
		fprintf(stderr, "request_reply: no answer to \"%s\"\n", text);
	PQclear(answer);
	PQclear(request);
	return answered;
}

/* The queue needs no dropping: it goes with the connection, however that ends. */
static bool
ask_all(int count, char **texts)
{
	PGresult *queue = query("SELECT sb.create_queue(temporary => true)", 0, NULL);
	bool ok = true;

	for (int i = 0; ok && i < count; i++)
		ok = ask(PQgetvalue(queue, 0, 0), texts[i]);
	PQclear(queue);
	return ok;
}

int
main(int argc, char **argv)
{
	bool is_server = argc == 2 && strcmp(argv[1], "serve") == 0;
	bool ok;

	if (!is_server && (argc < 3 || strcmp(argv[1], "ask") != 0))
	{
		fprintf(stderr, "usage: request_reply serve\n       request_reply ask TEXT...\n");
		return EXIT_FAILURE;
	}

	conn = PQconnectdb("fallback_application_name=request_reply");
	if (PQstatus(conn) != CONNECTION_OK)
	{
		fprintf(stderr, "request_reply: %s", PQerrorMessage(conn));
		return EXIT_FAILURE;
	}

	execute("SELECT sb.create_queue('requests', if_not_exists => true)");
	if (is_server)
		serve();
	ok = ask_all(argc - 2, argv + 2);
	PQfinish(conn);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
