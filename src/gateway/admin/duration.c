/*
 * duration.c
 *		Durations as Azure writes them, in microseconds.
 */
#include "admin/duration.h"

#define NEVER_DAYS 10675199
#define NEVER_TEXT "P10675199DT2H48M5.4775807S"

#define DIGITS "0123456789"

/* In the order that they are written.  The lengths of a year and a month are .NET's. */
static const struct
{
	char letter;
	bool is_time;
	int64_t length;
} units[] = {
	{'Y', false, 365 * G_TIME_SPAN_DAY},
	{'M', false, 30 * G_TIME_SPAN_DAY},
	{'W', false, 7 * G_TIME_SPAN_DAY},
	{'D', false, G_TIME_SPAN_DAY},
	{'H', true, G_TIME_SPAN_HOUR},
	{'M', true, G_TIME_SPAN_MINUTE},
	{'S', true, G_TIME_SPAN_SECOND},
};

static int64_t
add_units(int64_t duration, uint64_t count, int64_t length)
{
	int64_t room = NEVER_DAYS * G_TIME_SPAN_DAY - 1 - MIN(duration, NEVER_DAYS * G_TIME_SPAN_DAY);

	return room < 0 || count > (uint64_t) (room / length) ? DURATION_NEVER : duration + (int64_t) count * length;
}

/* Reads a number and this unit's letter, if they come next. */
static void
read_unit(const char **cursor, char letter, int64_t length, int64_t *duration)
{
	const char *point = *cursor + strspn(*cursor, DIGITS);
	const char *end = *point == '.' && g_ascii_isdigit(point[1]) ? point + 1 + strspn(point + 1, DIGITS) : point;

	if (point == *cursor || *end != letter)
		return;
	*duration = add_units(*duration, g_ascii_strtoull(*cursor, NULL, 10), length);
	for (const char *digit = point + 1; digit < end && (length /= 10) > 0; digit++)
		*duration = add_units(*duration, *digit - '0', length);
	*cursor = end + 1;
}

bool
duration_parse(const char *text, int64_t *duration)
{
	const char *cursor = text + 1;
	bool is_in_time = false;

	*duration = 0;
	if (text[0] != 'P')
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
	{
		if (units[i].is_time && !is_in_time)
		{
			if (*cursor != 'T')
				break;
			is_in_time = true;
			cursor++;
		}
		read_unit(&cursor, units[i].letter, units[i].length, duration);
	}
	return *cursor == '\0' && cursor[-1] != 'P' && cursor[-1] != 'T';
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

	/* To sbmsg, every month is 30 days. */
	days = (int64_t) GINT32_FROM_BE(parts.months) * 30 + GINT32_FROM_BE(parts.days) + time / G_TIME_SPAN_DAY;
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
		size_t length = strlen(g_ascii_formatd(seconds, sizeof(seconds), "%.6f", microseconds / 1e6));

		while (seconds[length - 1] == '0')
			length--;
		g_string_append_printf(text, "%.*sS", (int) length - (seconds[length - 1] == '.'), seconds);
	}
	return g_string_free(text, false);
}
