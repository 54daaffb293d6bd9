/*
 * times.h
 *		The text of properties of type timestamp and duration.
 *
 * A tick is .NET's unit, 100 ns.  Its clock starts with the year 1.
 */
#ifndef SBMSG_GATEWAY_TIMES_H
#define SBMSG_GATEWAY_TIMES_H

#include "base/bytes.h"

/* The years 1 to 9999, which is all that .NET can hold, in Unix milliseconds. */
#define EARLIEST_TIME INT64_C(-62135596800000)
#define LATEST_TIME INT64_C(253402300799999)

/* These append ISO 8601.  A time outside those years becomes an infinity. */
extern void times_spell_timestamp(GString *text, int64_t unix_milliseconds);
extern void times_spell_clock_ticks(GString *text, int64_t ticks);
extern void times_spell_duration(GString *text, int64_t ticks);

/* Reads whatever the extension does. */
extern bool times_parse_timestamp(const char *text, int64_t *unix_milliseconds);

/*
 * .NET's own spelling of a DateTimeOffset, with seven places and an offset in figures.
 * PostgreSQL never writes seven.  The second function takes no other spelling.
 */
extern void times_spell_with_offset(GString *text, int64_t ticks);
extern bool times_parse_with_offset(const char *text, int64_t *ticks);

/* As in the extension and in .NET, twelve months are 365 days, and each further one is 30. */
extern int64_t times_days_of_months(int64_t months);

/* Reads ISO 8601, a TimeSpan, and an interval, unless it has a rare unit or form. */
extern bool times_parse_duration(const char *text, int64_t *ticks);

#endif
