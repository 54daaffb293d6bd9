/*
 * cbs.c
 *		The address $cbs, where a client puts its tokens.
 */
#include "amqp/address.h"
#include "amqp/cbs.h"
#include "amqp/intake.h"
#include "amqp/request.h"
#include "db/row.h"
#include "sql/statements.h"

#define MAX_REQUEST_SIZE (16 * KIB)
#define MAX_REFUSALS_OF_STRANGER 32
#define MAX_EXPIRY_WAIT_MS INT64_C(86400000)

#define TOKEN_PREFIX "SharedAccessSignature "
#define STATUS_ACCEPTED 202

bool
refuse_without_token(const char *path, Failure *failure)
{
	return failure_set(failure, FAILURE_UNAUTHORIZED,
					   "Unauthorized access: the connection has no live token for \"%s\".", path);
}

static void
end_links_without_token(Connection *connection)
{
	for (const GList *node = connection->links.head; node != NULL; node = node->next)
	{
		Link *link = node->data;
		Failure failure;

		if (link->token != NULL &&
			credentials_find(connection->credentials, link->audience) == NULL)
		{
			refuse_without_token(link->audience, &failure);
			link_end(link, &failure);
		}
	}
}

/* A connection whose last token has expired has as long to put another as it had for its first. */
void
cbs_expire_tokens(Connection *connection)
{
	bool has_dropped;
	int64_t wait = credentials_drop_expired(connection->credentials, &has_dropped);
	Failure failure;

	if (has_dropped)
		end_links_without_token(connection);
	if (wait >= 0)
		timer_set(connection->token_expiry, MIN(wait, MAX_EXPIRY_WAIT_MS));
	else if (has_dropped)
		timer_set(connection->token_expiry, (int64_t) settings.auth_timeout * 1000);
	else if (credentials_find(connection->credentials, "") == NULL)
	{
		failure_set(&failure, FAILURE_FORCED, "All the connection's tokens have expired.");
		connection_close(connection, &failure);
	}
}

static void
refuse(Request *request, const Failure *failure)
{
	Connection *connection = request->link->connection;

	if (connection->peer != NULL && failure->kind == FAILURE_UNAUTHORIZED)
		log_refused_login(peer_name(connection->peer), failure->description);
	request_fail(request, failure);
	if (connection->peer != NULL && peer_is_stranger(connection->peer) &&
		failure->kind != FAILURE_BUSY && ++connection->refused_tokens >= MAX_REFUSALS_OF_STRANGER)
		connection_close(connection, failure);
}

/*
 * Returns a new string: the path that the request names, which is empty for the namespace.  NULL
 * for a failure.
 */
static char *
keep_token(const Request *request, Row checked, Failure *failure)
{
	Connection *connection = request->link->connection;
	const char *scope = row_text(checked, 0);
	AmqpValue name = amqp_lookup(&request->properties, "name");
	g_autofree char *address = amqp_text(&name);
	g_autofree char *token = amqp_text(&request->body);
	AddressKind kind;
	g_autofree char *path = address_parse(address, &kind, failure);
	g_autofree char *audience = path ? address_audience(path, kind) : NULL;

	if (path == NULL)
		return NULL;
	if (!scope_covers(scope, audience))
	{
		failure_set(failure, FAILURE_UNAUTHORIZED,
					"Unauthorized access: the token's scope \"/%s\" does not cover \"/%s\".", scope,
					audience);
		return NULL;
	}
	if (!credentials_add_token(connection->credentials, scope, token, row_time(checked, 1),
							   failure))
		return NULL;

	cbs_expire_tokens(connection);
	if (connection->peer != NULL)
		peer_mark_authenticated(connection->peer);
	return g_steal_pointer(&path);
}

/* Any other failure, such as a missing right, is left for the attach to meet. */
static void
on_entity_sought(const Job *job, const Failure *failure, void *request)
{
	if (failure != NULL && failure->kind == FAILURE_NOT_FOUND)
		request_fail(request, failure);
	else
		request_reply(request, STATUS_ACCEPTED, NULL);
}

/* The Go SDK knows a missing entity only by this answer, and otherwise retries. */
static void
seek_entity(Request *request, const char *entity)
{
	g_autofree char *token = amqp_text(&request->body);
	Job *job = job_new(token, on_entity_sought, request);

	job_query(job, sql_max_message_bytes);
	job_text(job, entity);
	request_submit(request, job);
}

/* Only to word a refusal, as applications expect it.  The database has judged the token. */
static bool
check_expiry(const Request *request, Failure *failure)
{
	g_autofree char *token = amqp_text(&request->body);
	g_autoptr(GHashTable) fields =
		g_uri_parse_params(token + strlen(TOKEN_PREFIX), -1, "&", G_URI_PARAMS_NONE, NULL);
	const char *text = fields ? g_hash_table_lookup(fields, "se") : NULL;
	int64_t now = g_get_real_time() / G_USEC_PER_SEC;
	g_autoptr(GDateTime) expiry = NULL;
	g_autofree char *spelled = NULL;
	gint64 seconds;

	if (text == NULL || !g_ascii_string_to_signed(text, 10, 0, now, &seconds, NULL))
		return true;
	expiry = g_date_time_new_from_unix_utc(seconds);
	spelled = g_date_time_format_iso8601(expiry);
	return failure_set(failure, FAILURE_UNAUTHORIZED,
					   "ExpiredToken: The token is expired. Expiration time: %s.", spelled);
}

static void
on_checked(const Job *job, const Failure *failure, void *context)
{
	Request *request = context;
	g_autofree char *entity = NULL;
	Failure refusal;

	if (failure != NULL)
	{
		bool has_expired =
			failure->kind == FAILURE_UNAUTHORIZED && !check_expiry(request, &refusal);

		refuse(request, has_expired ? &refusal : failure);
		return;
	}

	entity = keep_token(request, (Row){job_token_result(job), 0}, &refusal);
	if (entity == NULL)
		refuse(request, &refusal);
	else if (*entity != '\0')
		seek_entity(request, entity);
	else
		request_reply(request, STATUS_ACCEPTED, NULL);
}

static bool
check_request(const Request *request, const char *token, Failure *failure)
{
	if (strcmp(request->operation, "put-token") != 0)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED,
						   "The only operation of $cbs is put-token.");

	/* The request's "type" is no guide, since the Python SDK calls a ready-made signature a JWT. */
	if (token == NULL || !g_str_has_prefix(token, TOKEN_PREFIX))
		return failure_set(failure, FAILURE_UNAUTHORIZED,
						   "Unauthorized access: the token must be a shared access signature.");
	return true;
}

static void
take_transfer(Link *link, const Transfer *transfer)
{
	Request *request = request_read(link, transfer);
	g_autofree char *token = request ? amqp_text(&request->body) : NULL;
	Failure failure;

	if (request == NULL)
		return;
	if (check_request(request, token, &failure))
		request_submit(request, job_new(token, on_checked, request));
	else
		refuse(request, &failure);
}

static void
attach(Link *link)
{
	intake_open(link, MAX_REQUEST_SIZE, MAX_REQUEST_SIZE);
}

const LinkKind cbs_kind = {.size = sizeof(Link), .attach = attach, .transfer = take_transfer};
