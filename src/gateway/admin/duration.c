/*
 * duration.c
 *		Durations as Azure writes them, in microseconds.
 */
#include "admin/duration.h"
#include "wire/times.h"

#define NEVER_DAYS 10675199
#define NEVER_TEXT "P10675199DT2H48M5.4775807S"

#define TICKS_PER_MICROSECOND 10

#define AMOUNT(unit) "([0-9]+(\\.[0-9]+)?" unit ")?"
#define ISO_8601 \
	"^P(?=.)" AMOUNT("Y") AMOUNT("M") AMOUNT("W") AMOUNT("D") "(T(?=.)" AMOUNT("H") AMOUNT("M") \
		AMOUNT("S") ")?$"

bool
duration_parse(const char *text, int64_t *duration)
{
	int64_t ticks;

	if (!g_regex_match_simple(ISO_8601, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0))
		return false;

	/* The text is well formed, so the parser can fail only because it is too long a time. */
	if (times_parse_duration(text, &ticks) &&
		ticks / TICKS_PER_MICROSECOND < NEVER_DAYS * G_TIME_SPAN_DAY)
		*duration = ticks / TICKS_PER_MICROSECOND;
	else
		*duration = DURATION_NEVER;
	return true;
}

int64_t
duration_of_interval(Bytes interval)
{
	struct
	{
		int64_t time;
		int32_t days;
		int32_t months;
	} parts;
	int64_t time;
	int64_t days;

	memcpy(&parts, interval.data, sizeof(parts));
	time = GINT64_FROM_BE(parts.time);
	days = times_days_of_months(GINT32_FROM_BE(parts.months)) + GINT32_FROM_BE(parts.days) +
		   time / G_TIME_SPAN_DAY;
	return days >= NEVER_DAYS ? DURATION_NEVER : days * G_TIME_SPAN_DAY + time % G_TIME_SPAN_DAY;
}

char *
duration_text(int64_t duration)
{
	int days = (int) (duration / G_TIME_SPAN_DAY);
	int hours = (int) (duration % G_TIME_SPAN_DAY / G_TIME_SPAN_HOUR);
	int minutes = (int) (duration % G_TIME_SPAN_HOUR / G_TIME_SPAN_MINUTE);
	int microseconds = (int) (duration % G_TIME_SPAN_MINUTE);
	char seconds[G_ASCII_DTOSTR_BUF_SIZE];
	GString *text;

	if (duration == DURATION_NEVER)
		return g_strdup(NEVER_TEXT);

	text = g_string_new("P");
	if (days > 0)
		g_string_append_printf(text, "%dD", days);
	if (duration == 0 || duration % G_TIME_SPAN_DAY > 0)
		g_string_append_c(text, 'T');
	if (hours > 0)
		g_string_append_printf(text, "%dH", hours);
	if (minutes > 0)
		g_string_append_printf(text, "%dM", minutes);
	if (duration == 0 || microseconds > 0)
	{
		size_t length =
			strlen(g_ascii_formatd(seconds, sizeof(seconds), "%.6f", microseconds / 1e6));

		while (seconds[length - 1] == '0')
			length--;
		g_string_append_printf(text, "%.*sS", (int) length - (seconds[length - 1] == '.'), seconds);
	}
	return g_string_free(text, false);
}
