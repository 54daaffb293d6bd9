/*
 * conninfo.c
 *		Connection options with which no attempt can ever succeed.
 *
 * libpq refuses most bad values before it tries a server.  These it reads only
 * while trying, and then reports just as it does a server that is down.
 */
#include <limits.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <glib.h>

#include "db/conninfo.h"

typedef struct Check
{
	const char *keyword;
	bool (*is_sound)(const char *value); /* of each element, for an option that is a list */
	const char *expected;
} Check;

static bool
is_port(const char *value)
{
	return g_ascii_string_to_signed(value, 10, 1, UINT16_MAX, NULL, NULL);
}

static bool
is_integer(const char *value)
{
	return g_ascii_string_to_signed(value, 10, INT_MIN, INT_MAX, NULL, NULL);
}

static bool
is_address(const char *value)
{
	struct addrinfo *found;

	if (getaddrinfo(value, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
		return false;
	freeaddrinfo(found);
	return true;
}

static const Check checks[] = {
	{"port", is_port, "a number from 1 to 65535"},
	{"hostaddr", is_address, "an IP address"},
	{"connect_timeout", is_integer, "a whole number"},
	{"keepalives", is_integer, "a whole number"},
	{"keepalives_idle", is_integer, "a whole number"},
	{"keepalives_interval", is_integer, "a whole number"},
	{"keepalives_count", is_integer, "a whole number"},
	{"tcp_user_timeout", is_integer, "a whole number"},
};

/* An empty element of a list stands for the default. */
static char *
apply_check(const Check *check, const char *value)
{
	g_auto(GStrv) elements = g_strsplit(value, ",", -1);

	for (char **element = elements; *element != NULL; element++)
	{
		if (**element != '\0' && !check->is_sound(g_strstrip(*element)))
			return g_strdup_printf("the connection option \"%s\" must be %s, not \"%s\"",
								   check->keyword, check->expected, *element);
	}
	return NULL;
}

char *
conninfo_find_fault(PGconn *connection)
{
	PQconninfoOption *options = PQconninfo(connection);
	char *fault = NULL;

	for (const PQconninfoOption *option = options; option != NULL && option->keyword != NULL;
		 option++)
	{
		for (size_t i = 0; i < G_N_ELEMENTS(checks) && fault == NULL; i++)
		{
			if (option->val != NULL && strcmp(option->keyword, checks[i].keyword) == 0)
				fault = apply_check(&checks[i], option->val);
		}
	}
	PQconninfoFree(options);
	return fault;
}
