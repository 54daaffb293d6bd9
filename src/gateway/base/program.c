/*
 * program.c
 *		What the whole program shares: its settings, event loop and log.
 */
#include <stdio.h>

#include "base/program.h"

Settings settings = {
	.pool_size = 4,
	.max_message_size = 100 * MIB,
	.max_memory = 512,
	.max_links = 5000,
	.max_connections = 10000,
	.max_unauthenticated = 256,
	.auth_timeout = 20,
	.transaction_timeout = 120,
};

Counters counters;
struct event_base *event_loop;

void
log_line(const char *format, ...)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S");
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	/* One line each, whatever libpq or a client has put in the text. */
	for (char *c = g_strchomp(text); *c != '\0'; c++)
	{
		if (g_ascii_iscntrl(*c))
			*c = ' ';
	}
	(void) fprintf(stderr, "%s.%03dZ " PROGRAM_NAME ": %s\n", time,
				   g_date_time_get_microsecond(now) / 1000, text);
}

void
log_refused_login(const char *client, const char *reason)
{
	counters.logins_refused++;
	log_line("%s: login refused: %s", client, reason);
}

void
timer_set(struct event *timer, int64_t milliseconds)
{
	int64_t wait = MAX(milliseconds, 0);
	struct timeval delay = {wait / 1000, wait % 1000 * 1000};

	evtimer_add(timer, &delay);
}
