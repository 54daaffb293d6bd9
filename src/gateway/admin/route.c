/*
 * route.c
 *		What the URL of a request names.
 *
 * Whether a name is valid is for the database to say.
 */
#include "admin/route.h"
#include "http/request.h"

#define DEFAULT_PAGE 100
#define MAX_PAGE 1000

/* A rule may be a hundred times the size of an entity. */
#define MAX_PAGE_OF_RULES 100

/* So that a page's end is an int too. */
#define MAX_SKIP 1000000000

static bool
is_word(const char *segment, const char *word)
{
	return g_ascii_strcasecmp(segment, word) == 0;
}

static bool
is_printable(const char *text)
{
	while (g_ascii_isprint(*text))
		text++;
	return *text == '\0';
}

/* Reads what follows "Subscriptions". */
static bool
parse_below_topic(char **segments, Route *route)
{
	static const Resource by_length[] = {RESOURCE_SUBSCRIPTIONS, RESOURCE_SUBSCRIPTION,
										 RESOURCE_RULES, RESOURCE_RULE};
	unsigned length = g_strv_length(segments);

	if (length >= G_N_ELEMENTS(by_length) || (length > 1 && !is_word(segments[1], "Rules")))
		return false;
	route->resource = by_length[length];
	route->subscription = g_strdup(segments[0]);
	route->rule = length > 2 ? g_strdup(segments[2]) : NULL;
	return true;
}

static bool
parse_entity_path(const char *path, Route *route)
{
	g_auto(GStrv) segments = g_strsplit(path, "/", -1);
	g_autofree char *entity = NULL;
	size_t length = 0;
	char **segment = segments;

	for (; *segment != NULL && !is_word(*segment, "Subscriptions"); segment++)
		length += strlen(*segment) + 1;
	route->resource = RESOURCE_DESTINATION;
	if (length == 0 || (*segment != NULL && !parse_below_topic(segment + 1, route)))
		return false;

	route->destination = g_strndup(path, length - 1);
	entity = g_strjoin("/subscriptions/", route->destination, route->subscription, NULL);
	route->entity = g_ascii_strdown(entity, -1);
	return true;
}

static bool
parse_path(const char *escaped, size_t size, Route *route, Failure *failure)
{
	g_autofree char *unescaped = g_uri_unescape_segment(escaped, escaped + size, NULL);
	char *path = unescaped;

	if (path == NULL || !is_printable(path))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "the path has a character that no name can have");
	path += strspn(path, "/");
	if (g_str_has_suffix(path, "/"))
		path[strlen(path) - 1] = '\0';
	route->path = g_ascii_strdown(path, -1);

	if (is_word(path, "$namespaceinfo"))
		route->resource = RESOURCE_NAMESPACE;
	else if (is_word(path, "$Resources/Queues"))
		route->resource = RESOURCE_QUEUES;
	else if (is_word(path, "$Resources/Topics"))
		route->resource = RESOURCE_TOPICS;
	else if (!parse_entity_path(path, route))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "\"/%s\" is not the path of an entity, a rule or a list", path);
	return true;
}

static bool
parse_count(GHashTable *parameters, const char *name, int least, int *count, Failure *failure)
{
	const char *text = g_hash_table_lookup(parameters, name);
	guint64 number;

	if (text == NULL)
		return true;
	if (!g_ascii_string_to_unsigned(text, 10, least, G_MAXINT, &number, NULL))
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "%s must be a whole number from %d to %d",
						   name, least, G_MAXINT);
	*count = (int) number;
	return true;
}

static bool
parse_query(const char *query, size_t size, Route *route, Failure *failure)
{
	g_autoptr(GHashTable) parameters =
		g_uri_parse_params(query, size, "&", G_URI_PARAMS_CASE_INSENSITIVE, NULL);

	if (parameters == NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "the query of the URL is malformed");
	if (!parse_count(parameters, "$skip", 0, &route->skip, failure) ||
		!parse_count(parameters, "$top", 1, &route->top, failure))
		return false;
	route->is_api_of_2017 =
		g_strcmp0(g_hash_table_lookup(parameters, "api-version"), "2017-04") == 0;
	route->skip = MIN(route->skip, MAX_SKIP);
	route->top = MIN(route->top, route->resource == RESOURCE_RULES ? MAX_PAGE_OF_RULES : MAX_PAGE);
	return true;
}

bool
route_parse(const char *url, Route *route, Failure *failure)
{
	Bytes path;
	Bytes query;

	*route = (Route){.top = DEFAULT_PAGE};
	if (!http_split_url(url, &path, &query))
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "the URL is malformed");
	return parse_path((const char *) path.data, path.size, route, failure) &&
		   parse_query((const char *) query.data, query.size, route, failure);
}

void
route_clear(Route *route)
{
	g_free(route->destination);
	g_free(route->subscription);
	g_free(route->rule);
	g_free(route->path);
	g_free(route->entity);
}

bool
route_is_in_scope(const Route *route, const char *scope)
{
	size_t length = strlen(scope);

	return length == 0 || (g_str_has_prefix(route->path, scope) &&
						   (route->path[length] == '\0' || route->path[length] == '/'));
}
