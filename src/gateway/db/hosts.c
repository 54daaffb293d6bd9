/*
 * hosts.c
 *		Starting a connection, to one of the hosts that --dbname lists.
 */
#include "base/program.h"
#include "db/hosts.h"

#define DEFAULT_TIMEOUT 10

PGconn *
hosts_connect(const Hosts *hosts)
{
	/* A connection string overrides what precedes dbname, and is overridden by what follows. */
	const char *const keywords[] = {"fallback_application_name", "keepalives_idle", "keepalives_interval", "tcp_user_timeout",
									"dbname", "client_encoding", "host", "hostaddr", "port", NULL};
	const char *const values[] = {PROGRAM_NAME, "20", "5", "40000",
								  settings.dbname, "UTF8", hosts->host, hosts->hostaddr, hosts->port, NULL};

	return PQconnectStartParams(keywords, values, true);
}

/* A new string, wherever libpq found the value; empty if there is none. */
static char *
read_option(PGconn *attempt, const char *keyword)
{
	PQconninfoOption *options = PQconninfo(attempt);
	const PQconninfoOption *option = options;
	char *value;

	while (option != NULL && option->keyword != NULL && strcmp(option->keyword, keyword) != 0)
		option++;
	value = g_strdup(option != NULL && option->val != NULL ? option->val : "");
	PQconninfoFree(options);
	return value;
}

int
hosts_timeout(PGconn *attempt)
{
	g_autofree char *value = read_option(attempt, "connect_timeout");
	gint64 seconds;

	return g_ascii_string_to_signed(value, 10, 1, INT_MAX, &seconds, NULL) ? (int) seconds : DEFAULT_TIMEOUT;
}

/* Returns the length of the list. */
static int
rotate_list(char **list, PGconn *attempt, const char *keyword)
{
	g_autofree char *value = read_option(attempt, keyword);
	const char *comma = strchr(value, ',');
	int length = 1;

	if (comma == NULL)
		return length;
	g_free(*list);
	*list = g_strdup_printf("%s,%.*s", comma + 1, (int) (comma - value), value);
	for (; comma != NULL; comma = strchr(comma + 1, ','))
		length++;
	return length;
}

int
hosts_rotate(Hosts *hosts, PGconn *attempt)
{
	int names = rotate_list(&hosts->host, attempt, "host");
	int addresses = rotate_list(&hosts->hostaddr, attempt, "hostaddr");

	rotate_list(&hosts->port, attempt, "port");
	return MAX(names, addresses);
}

void
hosts_clear(Hosts *hosts)
{
	g_clear_pointer(&hosts->host, g_free);
	g_clear_pointer(&hosts->hostaddr, g_free);
	g_clear_pointer(&hosts->port, g_free);
}
