/*
 * target.c
 *		What the method and URL of a request for messages ask for.
 *
 * An entity's name may have slashes, so a path is read from its end.  Whether the
 * name is valid is for the database to say.
 */
#include "rest/target.h"

#define DEFAULT_TIMEOUT 60
#define MAX_TIMEOUT 3600

/* The administration clients give this version, or a later one. */
#define FIRST_ADMINISTRATION_VERSION "2017"

/* Returns a new list of the segments in lower case, or NULL if an escape is broken. */
static char **
split_path(Bytes path)
{
	g_autofree char *text = g_strndup((const char *) path.data, path.size);
	g_auto(GStrv) segments = NULL;

	if (g_str_has_suffix(text, "/"))
		text[path.size - 1] = '\0';
	segments = g_strsplit(text + strspn(text, "/"), "/", -1);
	for (char **segment = segments; *segment != NULL; segment++)
	{
		g_autofree char *plain = g_uri_unescape_string(*segment, NULL);

		if (plain == NULL)
			return NULL;
		g_free(*segment);
		*segment = g_ascii_strdown(plain, -1);
	}
	return g_steal_pointer(&segments);
}

static bool
parse_uuid(const char *text, uint8_t uuid[UUID_SIZE])
{
	if (!g_uuid_string_is_valid(text))
		return false;
	for (int i = 0; i < UUID_SIZE; i++, text += 2)
	{
		text += *text == '-';
		uuid[i] = g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]);
	}
	return true;
}

/* Is that segment "messages", and does an entity's path come before it?  A subscription may have
 * that name. */
static bool
is_messages(char **segments, int position)
{
	return position > 0 && strcmp(segments[position], "messages") == 0 &&
		   strcmp(segments[position - 1], "subscriptions") != 0;
}

/* Sets the action and the lock token, and returns how many segments the entity's path has. */
static int
find_action(HttpMethod method, char **segments, Target *target)
{
	static const Action on_head[HTTP_OTHER_METHOD + 1] = {
		[HTTP_POST] = ACTION_PEEK_LOCK, [HTTP_DELETE] = ACTION_RECEIVE_AND_DELETE};
	static const Action on_lock[HTTP_OTHER_METHOD + 1] = {
		[HTTP_POST] = ACTION_RENEW, [HTTP_PUT] = ACTION_UNLOCK, [HTTP_DELETE] = ACTION_COMPLETE};
	int last = (int) g_strv_length(segments) - 1;

	if (is_messages(segments, last - 2) && parse_uuid(segments[last], target->lock_token))
	{
		target->action = on_lock[method];
		return last - 2;
	}
	if (is_messages(segments, last - 1) && strcmp(segments[last], "head") == 0)
	{
		target->action = on_head[method];
		return last - 1;
	}
	if (is_messages(segments, last) && method == HTTP_POST)
		target->action = ACTION_SEND;
	return last;
}

/* To delete a queue whose name ends in "/messages/head" must not delete another queue's message. */
static bool
is_administration(const Target *target, GHashTable *parameters)
{
	return target->action == ACTION_RECEIVE_AND_DELETE &&
		   !g_hash_table_contains(parameters, "timeout") &&
		   g_strcmp0(g_hash_table_lookup(parameters, "api-version"),
					 FIRST_ADMINISTRATION_VERSION) >= 0;
}

static bool
parse_query(Bytes query, Target *target, Failure *failure)
{
	g_autoptr(GHashTable) parameters = g_uri_parse_params(
		(const char *) query.data, (gssize) query.size, "&", G_URI_PARAMS_CASE_INSENSITIVE, NULL);
	const char *timeout;
	guint64 seconds = DEFAULT_TIMEOUT;

	if (parameters == NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "the query of the URL is malformed");
	if (is_administration(target, parameters))
		target->action = ACTION_NONE;
	timeout = g_hash_table_lookup(parameters, "timeout");
	if (timeout != NULL && !g_ascii_string_to_unsigned(timeout, 10, 0, MAX_TIMEOUT, &seconds, NULL))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "timeout must be a whole number of seconds from 0 to %d", MAX_TIMEOUT);
	target->timeout = (int) seconds;
	return true;
}

bool
target_parse(HttpMethod method, const char *url, Target *target, Failure *failure)
{
	g_auto(GStrv) segments = NULL;
	Bytes path;
	Bytes query;
	size_t length = 0;
	int count;

	*target = (Target){0};
	if (!http_split_url(url, &path, &query) || (segments = split_path(path)) == NULL)
		return true;
	count = find_action(method, segments, target);
	if (target->action == ACTION_NONE)
		return true;

	for (int i = 0; i < count; i++)
		length += strlen(segments[i]) + 1;
	target->path = g_strjoinv("/", segments);
	target->entity = g_strndup(target->path, length - 1);
	for (const char *c = target->entity; *c != '\0'; c++)
	{
		if (!g_ascii_isprint(*c))
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "the path has a character that no name can have");
	}
	return parse_query(query, target, failure);
}

void
target_clear(Target *target)
{
	g_free(target->path);
	g_free(target->entity);
}

bool
target_is_in_scope(const Target *target, const char *scope)
{
	size_t length = strlen(scope);

	return length == 0 || (g_str_has_prefix(target->path, scope) &&
						   (target->path[length] == '\0' || target->path[length] == '/'));
}
