/*
 * times.c
 *		The text of properties of type timestamp and duration.
 *
 * The extension has checked what is parsed here, so the parsers are lenient.
 * GLib's takes only some of its spellings.
 */
#include "wire/times.h"

#include <inttypes.h>
#include <time.h>

#define MILLISECOND INT64_C(10000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define MONTH (30 * DAY)
#define YEAR (12 * MONTH) /* times_days_of_months() adds the rest */

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static const struct
{
	const char *names;
	int64_t ticks;
} units[] = {
	{" us usec usecs microsecond microseconds ", MILLISECOND / 1000},
	{" ms msec msecs millisecond milliseconds ", MILLISECOND},
	{" s sec secs second seconds ", SECOND},
	{" m min mins minute minutes ", MINUTE},
	{" h hr hrs hour hours ", HOUR},
	{" d day days ", DAY},
	{" w week weeks ", 7 * DAY},
	{" mon mons month months ", MONTH},
	{" y yr yrs year years ", YEAR},
};

static void
append_fraction(GString *text, int64_t ticks)
{
	if (ticks > 0)
		g_string_append_c(text, '.');
	for (int64_t scale = SECOND / 10; ticks > 0; ticks %= scale, scale /= 10)
		g_string_append_c(text, '0' + ticks / scale);
}

void
times_spell_clock_ticks(GString *text, int64_t ticks)
{
	time_t seconds = ticks / SECOND + EARLIEST_TIME / 1000;
	struct tm tm;

	if (ticks < 0 || seconds > LATEST_TIME / 1000)
	{
		g_string_append(text, ticks < 0 ? "-infinity" : "infinity");
		return;
	}
	gmtime_r(&seconds, &tm);
	g_string_append_printf(text, "%04d-%02d-%02dT%02d:%02d:%02d", tm.tm_year + 1900, tm.tm_mon + 1,
						   tm.tm_mday, tm.tm_hour, tm.tm_min, tm.tm_sec);
	append_fraction(text, ticks % SECOND);
	g_string_append_c(text, 'Z');
}

void
times_spell_timestamp(GString *text, int64_t unix_milliseconds)
{
	int64_t bounded = CLAMP(unix_milliseconds, EARLIEST_TIME - 1, LATEST_TIME + 1);

	times_spell_clock_ticks(text, (bounded - EARLIEST_TIME) * MILLISECOND);
}

void
times_spell_duration(GString *text, int64_t ticks)
{
	const char *sign = ticks < 0 ? "-" : "";
	int64_t rest = ABS(ticks % DAY);

	g_string_append_c(text, 'P');
	if (ticks / DAY != 0)
		g_string_append_printf(text, "%" PRId64 "D", ticks / DAY);
	if (rest == 0 && ticks != 0)
		return;
	g_string_append_c(text, 'T');
	if (rest >= HOUR)
		g_string_append_printf(text, "%s%" PRId64 "H", sign, rest / HOUR);
	if (rest % HOUR >= MINUTE)
		g_string_append_printf(text, "%s%" PRId64 "M", sign, rest % HOUR / MINUTE);
	if (rest % MINUTE != 0 || rest == 0)
	{
		g_string_append_printf(text, "%s%" PRId64, sign, rest % MINUTE / SECOND);
		append_fraction(text, rest % SECOND);
		g_string_append_c(text, 'S');
	}
}

static bool
skip(const char **cursor, const char *expected)
{
	bool found = g_ascii_strncasecmp(*cursor, expected, strlen(expected)) == 0;

	if (found)
		*cursor += strlen(expected);
	return found;
}

static int64_t
take_digits(const char **cursor, int most)
{
	int64_t number = 0;

	for (int i = 0; i < most && g_ascii_isdigit(**cursor); i++)
		number = number * 10 + (*(*cursor)++ - '0');
	return number;
}

/* A point and digits, if they are there, as so much of the unit. */
static int64_t
take_fraction(const char **cursor, int64_t unit)
{
	int64_t ticks = 0;

	if (!skip(cursor, "."))
		return 0;
	while (g_ascii_isdigit(**cursor))
	{
		unit /= 10;
		ticks += unit * take_digits(cursor, 1);
	}
	return ticks;
}

/* What follows whole hours or minutes, down to a fraction of a second, with or without colons. */
static int64_t
take_sixtieths(const char **cursor, int64_t whole)
{
	int64_t ticks = 0;

	for (int64_t unit = whole / 60; unit >= SECOND; unit /= 60)
	{
		skip(cursor, ":");
		ticks += take_digits(cursor, 2) * unit;
	}
	return ticks + take_fraction(cursor, SECOND);
}

static int64_t
take_time_of_day(const char **cursor)
{
	int64_t hours = take_digits(cursor, 2);

	return hours * HOUR + take_sixtieths(cursor, HOUR);
}

bool
times_parse_timestamp(const char *text, int64_t *unix_milliseconds)
{
	struct tm date = {0};
	int64_t milliseconds = 0;
	int year;

	if (strcmp(text, "infinity") == 0 || strcmp(text, "-infinity") == 0)
	{
		*unix_milliseconds = *text == '-' ? EARLIEST_TIME : LATEST_TIME;
		return true;
	}

	year = (int) take_digits(&text, 6);
	if (!skip(&text, "-"))
		return false;
	date.tm_mon = (int) take_digits(&text, 2) - 1;
	if (!skip(&text, "-"))
		return false;
	date.tm_mday = (int) take_digits(&text, 2);

	if (g_ascii_strcasecmp(text, " BC") != 0 && (skip(&text, "T") || skip(&text, " ")))
		milliseconds = take_time_of_day(&text) / MILLISECOND;
	if (skip(&text, "+"))
		milliseconds -= take_time_of_day(&text) / MILLISECOND;
	else if (skip(&text, "-"))
		milliseconds += take_time_of_day(&text) / MILLISECOND;
	else
		skip(&text, "Z");
	date.tm_year = (skip(&text, " BC") ? 1 - year : year) - 1900;

	*unix_milliseconds = (int64_t) timegm(&date) * 1000 + milliseconds;
	return *text == '\0';
}

/* 0 if it is unknown. */
static int64_t
unit_named(const char *name, size_t length)
{
	g_autofree char *word = g_strdup_printf(" %.*s ", (int) length, name);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
	{
		if (strstr(units[i].names, word) != NULL)
			return units[i].ticks;
	}
	return 0;
}

typedef enum DurationPart
{
	PART_WORDS,
	PART_ISO_DATE,
	PART_ISO_TIME,
} DurationPart;

/* Takes what follows a whole number: gives its unit, or 0, and the ticks to add to it. */
static int64_t
take_unit(const char **cursor, DurationPart part, int64_t *extra)
{
	const char *fraction = *cursor;
	size_t length;
	int64_t unit;

	if (**cursor == ':')
	{
		/* In an interval, 1:30 is hours and minutes, but 1:30.5 is minutes and seconds. */
		unit = (*cursor)[1 + strspn(*cursor + 1, DIGITS)] == '.' ? MINUTE : HOUR;
		*extra = take_sixtieths(cursor, unit);
		return unit;
	}
	if (part == PART_WORDS && skip(cursor, "-"))
	{
		*extra = take_digits(cursor, 2) * MONTH;
		return YEAR;
	}
	take_fraction(cursor, 0);
	if (**cursor == ':' && *fraction == '.')
	{
		/* A TimeSpan's days. */
		*cursor = fraction + 1;
		*extra = take_time_of_day(cursor);
		return DAY;
	}

	*cursor += strspn(*cursor, " ");
	length = strspn(*cursor, LETTERS);
	if (part != PART_WORDS)
		length = MIN(length, 1);
	if (part == PART_ISO_DATE && **cursor == 'm')
		unit = MONTH;
	else if (part == PART_WORDS && length == 0)
		unit = **cursor == '\0' ? SECOND : DAY;
	else
		unit = unit_named(*cursor, length);
	*cursor += length;
	*extra = take_fraction(&fraction, unit);
	return unit;
}

int64_t
times_days_of_months(int64_t months)
{
	return months / 12 * 365 + months % 12 * 30;
}

bool
times_parse_duration(const char *text, int64_t *ticks)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	const char *cursor = lower;
	DurationPart part = skip(&cursor, "p") ? PART_ISO_DATE : PART_WORDS;
	int sign = 1;
	int64_t months = 0;
	int64_t rest_of_years;

	/* As in standard SQL, a leading minus covers all the amounts if no other has a sign. */
	if (*cursor == '-' && part == PART_WORDS &&
		strpbrk(cursor + strspn(cursor, "-" DIGITS), "+-") == NULL)
	{
		sign = -1;
		cursor++;
	}
	if (g_str_has_suffix(lower, " ago"))
	{
		sign = -sign;
		lower[strlen(lower) - strlen(" ago")] = '\0';
	}

	*ticks = 0;
	do
	{
		int64_t amount;
		int64_t extra;
		int64_t unit;
		int amount_sign;

		cursor += strspn(cursor, "@, ");
		if (part == PART_ISO_DATE && skip(&cursor, "t"))
			part = PART_ISO_TIME;
		amount_sign = skip(&cursor, "-") ? -sign : sign;
		skip(&cursor, "+");
		if (!g_ascii_isdigit(*cursor))
			return false;
		amount = take_digits(&cursor, 18);
		unit = take_unit(&cursor, part, &extra);
		if (unit == 0 || __builtin_mul_overflow(amount, amount_sign * unit, &amount) ||
			__builtin_add_overflow(amount, amount_sign * extra, &amount) ||
			__builtin_add_overflow(*ticks, amount, ticks))
			return false;
		months += unit >= MONTH ? amount / MONTH : 0;
	} while (*cursor != '\0');
	return !__builtin_mul_overflow(times_days_of_months(months) - months * (MONTH / DAY), DAY,
								   &rest_of_years) &&
		   !__builtin_add_overflow(*ticks, rest_of_years, ticks);
}

void
times_spell_with_offset(GString *text, int64_t ticks)
{
	times_spell_clock_ticks(text, ticks < 0 ? ticks : ticks - ticks % SECOND);

	/* An infinity has no zone. */
	if (g_str_has_suffix(text->str, "Z"))
		g_string_append_printf(g_string_truncate(text, text->len - 1), ".%07d+00:00",
							   (int) (ticks % SECOND));
}

bool
times_parse_with_offset(const char *text, int64_t *ticks)
{
	const char *fraction = strchr(text, '.');
	int64_t milliseconds;

	if (fraction == NULL || strspn(fraction + 1, G_CSET_DIGITS) != 7 ||
		(fraction[8] != '+' && fraction[8] != '-') || !times_parse_timestamp(text, &milliseconds) ||
		milliseconds < EARLIEST_TIME || milliseconds > LATEST_TIME)
		return false;
	*ticks = (milliseconds - EARLIEST_TIME) * MILLISECOND +
			 g_ascii_strtoll(fraction + 1, NULL, 10) % MILLISECOND;
	return true;
}
