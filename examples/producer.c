/*
 * producer.c
 *		Place orders, each a row and a message in one transaction.
 *
 * Usage: producer ITEM QUANTITY [ITEM QUANTITY]...
 *
 * The connection comes from libpq's environment: PGHOST, PGDATABASE and so on.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <libpq-fe.h>

/* Run a statement, or report why it failed and return NULL. */
static PGresult *
query(PGconn *conn, const char *sql, int nparams, const char *const *params)
{
	PGresult *result = PQexecParams(conn, sql, nparams, NULL, params, NULL, NULL, 0);
	ExecStatusType status = PQresultStatus(result);

	if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
		return result;

	fprintf(stderr, "producer: %s", PQerrorMessage(conn));
	PQclear(result);
	return NULL;
}

/* The same, for a statement whose rows do not matter. */
static bool
execute(PGconn *conn, const char *sql, int nparams, const char *const *params)
{
	PGresult *result = query(conn, sql, nparams, params);
	bool ok = result != NULL;

	PQclear(result);
	return ok;
}

static bool
send_order(PGconn *conn, const char *id, const char *json)
{
	const char *params[] = {json, id};

	return execute(conn,
				   "SELECT sb.send('orders', $1::jsonb, subject => 'placed',"
				   "               message_id => 'order-' || $2)",
				   2, params);
}

/*
 * The row and the message commit together or not at all, so there is no
 * outbox to drain.  On failure the caller disconnects, which rolls back.
 */
static bool
place_order(PGconn *conn, const char *item, const char *quantity)
{
	const char *params[] = {item, quantity};
	PGresult *order;
	bool placed;

	if (!execute(conn, "BEGIN", 0, NULL))
		return false;

	order = query(conn,
				  "INSERT INTO orders (item, quantity) VALUES ($1, $2)"
				  " RETURNING id, to_jsonb(orders)",
				  2, params);
	if (order == NULL)
		return false;

	placed = send_order(conn, PQgetvalue(order, 0, 0), PQgetvalue(order, 0, 1)) &&
			 execute(conn, "COMMIT", 0, NULL);
	if (placed)
		printf("placed order-%s: %s x %s\n", PQgetvalue(order, 0, 0), quantity, item);

	PQclear(order);
	return placed;
}

int
main(int argc, char **argv)
{
	PGconn *conn;
	bool ok;

	if (argc < 3 || argc % 2 == 0)
	{
		fprintf(stderr, "usage: producer ITEM QUANTITY [ITEM QUANTITY]...\n");
		return EXIT_FAILURE;
	}

	conn = PQconnectdb("fallback_application_name=producer");
	ok = PQstatus(conn) == CONNECTION_OK;
	if (!ok)
		fprintf(stderr, "producer: %s", PQerrorMessage(conn));

	for (int i = 1; ok && i < argc; i += 2)
		ok = place_order(conn, argv[i], argv[i + 1]);

	PQfinish(conn);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
