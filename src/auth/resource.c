/*
 * resource.c
 *		From the resource that a token is signed for to its scope.
 *
 * A scope must never be wider than its signer would expect.  The host is dropped,
 * since a database does not know by what names it is reached; so whatever is wrongly
 * taken for a host, or dropped unread, widens the scope.  Hence text that could be
 * either a host or an entity's name is a name, and a part that we would have to
 * ignore, though the signer may have meant it as a limit, is refused.
 */
#include "postgres.h"

#include <ctype.h>

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "auth/resource.h"
#include "model/path.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS ".-_"
#define IPV6_CHARACTERS "abcdef" DIGITS ".:"

/* Azure's documents sign the host of a namespace without a scheme. */
#define AZURE_DOMAIN ".servicebus.windows.net"

#define MESSAGES "/messages"
#define UUID_LENGTH 36

/*
 * HTTP clients sign the URL of each request, and these parameters do not change what it
 * names.  The Go SDK adds the last by mistake when it lists subscriptions.
 */
static const char *const harmless_parameters[] = {
	"api-version=", "enrich=", "$skip=", "$top=", "timeout=", "?="};

/* Decodes in place.  Returns false for a broken escape, or a result that is not valid text. */
bool
sbmsg_resource_percent_decode(char *string)
{
	char *out = string;

	for (const char *in = string; *in != '\0'; in++, out++)
	{
		if (*in != '%')
			*out = *in;
		else if (isxdigit((unsigned char) in[1]) && isxdigit((unsigned char) in[2]))
		{
			hex_decode(in + 1, 2, out);
			in += 2;
		}
		else
			return false;
	}
	*out = '\0';
	return pg_verifymbstr(string, (int) (out - string), true);
}

static bool
is_harmless_parameter(const char *parameter)
{
	for (size_t i = 0; i < lengthof(harmless_parameters); i++)
	{
		if (strncmp(parameter, harmless_parameters[i], strlen(harmless_parameters[i])) == 0)
			return true;
	}
	return false;
}

/* Has the query only parameters that may be ignored?  It is overwritten. */
static bool
is_harmless_query(char *query)
{
	char *rest;

	for (char *item = strtok_r(query, "&", &rest); item != NULL; item = strtok_r(NULL, "&", &rest))
	{
		if (!sbmsg_resource_percent_decode(item) || !is_harmless_parameter(item))
			return false;
	}
	return true;
}

/* Is it a name or a bracketed IPv6 address, and then perhaps a port? */
static bool
has_form_of_host(const char *text)
{
	const char *end = text + strspn(text, NAME_CHARACTERS);

	if (text[0] == '[')
	{
		end = text + 1 + strspn(text + 1, IPV6_CHARACTERS);
		if (*end++ != ']')
			return false;
	}
	if (end == text)
		return false;
	if (end[0] == ':' && isdigit((unsigned char) end[1]))
		end += 1 + strspn(end + 1, DIGITS);
	return *end == '\0';
}

/*
 * Is text that has no scheme before it a host all the same?  One with a colon is, from a port or an
 * IPv6 address, since no entity's name has one.
 */
static bool
is_surely_host(const char *text)
{
	return has_form_of_host(text) && (strchr(text, ':') != NULL || strcmp(text, "localhost") == 0 ||
									  pg_str_endswith(text, AZURE_DOMAIN));
}

/* Returns the path, and sets the host if there is one.  NULL if the text is no URL or path. */
static char *
split_off_host(const char *url, const char *known_host, char **host)
{
	const char *after_scheme = sbmsg_path_url_host(url);
	const char *start = after_scheme ? after_scheme : url;
	size_t length = strcspn(start, "/");
	char *first = pnstrdup(start, length);

	*host = NULL;
	if (after_scheme ? has_form_of_host(first)
					 : is_surely_host(first) || (known_host && strcmp(url, known_host) == 0))
	{
		*host = first;
		return sbmsg_path_from_url(start + length);
	}
	if (after_scheme || url[0] == '\0' || strncmp(url, "//", 2) == 0 ||
		strspn(first, NAME_CHARACTERS "$") != length)
		return NULL;
	return sbmsg_path_from_url(url);
}

static bool
has_dot_segment(const char *path)
{
	char *enclosed = psprintf("/%s/", path);

	return strstr(enclosed, "/./") != NULL || strstr(enclosed, "/../") != NULL;
}

/* Takes the last segment off a path, and returns it; NULL if the path has only one. */
static char *
cut_last_segment(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash == NULL)
		return NULL;
	*slash = '\0';
	return slash + 1;
}

/* Recognises ENTITY/messages, ENTITY/messages/head and ENTITY/messages/ID/LOCK_TOKEN. */
static void
find_messages(Resource *resource)
{
	char *path = pstrdup(resource->scope);

	resource->covers_sending = pg_str_endswith(path, MESSAGES);
	if (!resource->covers_sending)
	{
		const char *last = cut_last_segment(path);

		if (last == NULL || (strcmp(last, "head") != 0 &&
							 (strlen(last) != UUID_LENGTH || cut_last_segment(path) == NULL)))
			return;
	}
	if (pg_str_endswith(path, MESSAGES) && strlen(path) > strlen(MESSAGES))
		resource->messages_of = pnstrdup(path, strlen(path) - strlen(MESSAGES));
}

/*
 * Reads a URL or a path.  Returns NULL, or else a sentence that says why it is
 * refused.  "known_host" is a name that the signer is known to use for the host, or
 * NULL.  A resource that is just that name stands for the namespace.
 */
const char *
sbmsg_resource_parse(const char *given, const char *known_host, Resource *resource)
{
	char *url = asc_tolower(given, strlen(given));
	char *query = strchr(url, '?');
	char *path;

	if (strchr(url, '#') != NULL)
		return "Its resource has a fragment.";
	if (query != NULL)
		*query++ = '\0';
	path = split_off_host(url, known_host, &resource->host);
	if (path == NULL)
		return "Its resource is neither a path nor a URL with a plain host.";

	/*
	 * An HTTP client signs the URL as it sends it, with escapes.  We decode them after trimming the
	 * slashes, or "%2F" would become the empty path, which is the whole namespace.
	 */
	if (!sbmsg_resource_percent_decode(path))
		return "Its resource has a broken escape.";
	if (has_dot_segment(path))
		return "Its resource has a segment \".\" or \"..\".";
	if (query != NULL && (path[0] == '\0' || !is_harmless_query(query)))
		return "Its resource has a query, which cannot limit a scope.";
	resource->scope = asc_tolower(path, strlen(path));
	resource->messages_of = NULL;
	if (strncmp(url, "http://", strlen("http://")) == 0 ||
		strncmp(url, "https://", strlen("https://")) == 0)
		find_messages(resource);
	return NULL;
}
