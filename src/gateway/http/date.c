/*
 * date.c
 *		Times as HTTP writes them: "Sun, 06 Nov 1994 08:49:37 GMT".
 *
 * The names are English, since the gateway never leaves the C locale.
 */
#include <time.h>

#include "http/date.h"
#include "wire/times.h"

char *
http_date_spell(int64_t unix_milliseconds)
{
	int64_t bounded = CLAMP(unix_milliseconds, EARLIEST_TIME, LATEST_TIME);
	time_t seconds = bounded / 1000 - (bounded % 1000 < 0);
	char day[sizeof("Sun, 06 Nov")];
	struct tm parts;

	gmtime_r(&seconds, &parts);
	(void) strftime(day, sizeof(day), "%a, %d %b", &parts);
	return g_strdup_printf("%s %04d %02d:%02d:%02d GMT", day, parts.tm_year + 1900, parts.tm_hour,
						   parts.tm_min, parts.tm_sec);
}

bool
http_date_parse(const char *text, int64_t *unix_milliseconds)
{
	struct tm parts = {0};
	const char *end = strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &parts);

	if (end == NULL || *end != '\0' || parts.tm_year + 1900 < 1 ||
		!g_date_valid_dmy(parts.tm_mday, parts.tm_mon + 1, parts.tm_year + 1900))
		return false;
	*unix_milliseconds = (int64_t) timegm(&parts) * 1000;
	return true;
}
