/*
 * duration.c
 *		Durations to and from intervals and text.
 *
 * A duration has a fixed length, whatever the date and the time zone.  As in Service Bus, which
 * has them from .NET, a day is 24 hours, twelve months are 365 days, and each further month is 30.
 * The gateway is another program, and has the same rule in its wire/times.c.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "model/duration.h"

#define DIGITS "0123456789"

/* What a year has beyond twelve months of DAYS_PER_MONTH. */
#define EXTRA_DAYS_PER_YEAR 5

/*
 * Sets *duration to the length of an interval.  Returns false if that does not fit in 64 bits, as
 * with the infinities of PostgreSQL 17 and later.
 */
bool
sbmsg_duration_measure(const Interval *interval, Duration *duration)
{
	int64 days = (int64) interval->month * DAYS_PER_MONTH + interval->day;
	int64 extra_days = (int64) (interval->month / MONTHS_PER_YEAR) * EXTRA_DAYS_PER_YEAR;
	Duration extra;

	if (pg_mul_s64_overflow(days, USECS_PER_DAY, duration) ||
		pg_add_s64_overflow(*duration, interval->time, duration))
		return false;

	/*
	 * Release 0.1.0 stored any property or parameter that fits without the extra days.  Those must
	 * stay readable, so the extra days stop at the end of the range.
	 */
	if (pg_mul_s64_overflow(extra_days, USECS_PER_DAY, &extra) ||
		pg_add_s64_overflow(*duration, extra, duration))
		*duration = extra_days > 0 ? PG_INT64_MAX : PG_INT64_MIN;
	return true;
}

static char *
interval_text(Datum interval)
{
	return DatumGetCString(DirectFunctionCall1(interval_out, interval));
}

/* Returns an interval's length.  If that is out of the bounds, the error calls it by this name. */
Duration
sbmsg_duration_from_interval(const char *name, Datum interval, Duration min, Duration max)
{
	Duration duration;

	if (!sbmsg_duration_measure(DatumGetIntervalP(interval), &duration) || duration < min ||
		duration > max)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s is out of range: %s", name, interval_text(interval)),
				 max == MAX_DURATION && min > 1
					 ? errhint("Give an interval from %s to %d years.", interval_text(sbmsg_duration_to_interval(min)), MAX_DURATION_YEARS)
				 : max == MAX_DURATION
					 ? errhint("Give a %s interval of at most %d years.",
							   min > 0 ? "positive" : "zero or positive", MAX_DURATION_YEARS)
					 : errhint("Give an interval from %s to %s.",
							   interval_text(sbmsg_duration_to_interval(min)),
							   interval_text(sbmsg_duration_to_interval(max)))));
	return duration;
}

/* Returns a new interval of that length, which has no months. */
Datum
sbmsg_duration_to_interval(Duration duration)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->day = (int32) (duration / USECS_PER_DAY);
	interval->time = duration % USECS_PER_DAY;
	return IntervalPGetDatum(interval);
}

/* .NET writes a day and two hours as 1.02:00:00, and SQL as 1 02:00:00. */
static void
respell_timespan(char *string)
{
	char *days = string + (string[0] == '-');
	char *point = days + strspn(days, DIGITS);

	if (point > days && *point == '.' && point[1 + strspn(point + 1, DIGITS)] == ':')
		*point = ' ';
}

/*
 * Reads what the type interval accepts, which includes ISO 8601, or .NET's spelling of a TimeSpan.
 * Returns false for anything else, and for an infinity.  Unlike the type's own input function, this
 * raises no error, and reads the same in every session.
 */
bool
sbmsg_duration_parse(const char *spelling, Interval *interval)
{
	char string[MAX_DURATION_SPELLING + 1];
	char buffer[MAX_DURATION_SPELLING + MAXDATEFIELDS + 1];
	char *fields[MAXDATEFIELDS];
	int field_types[MAXDATEFIELDS];
	int num_fields;
	int form;
	struct pg_itm_in parts = {0};
	int session_style = IntervalStyle;
	int status;

	if (strlcpy(string, spelling, sizeof(string)) >= sizeof(string))
		return false;
	respell_timespan(string);
	status = ParseDateTime(string, buffer, sizeof(buffer), fields, field_types, MAXDATEFIELDS,
						   &num_fields);
	if (status == 0)
	{
		/* The four styles print signs differently, and only this one's rule reads all of them. */
		IntervalStyle = INTSTYLE_SQL_STANDARD;
		status =
			DecodeInterval(fields, field_types, num_fields, INTERVAL_FULL_RANGE, &form, &parts);
		IntervalStyle = session_style;
	}
	if (status == DTERR_BAD_FORMAT)
		status = DecodeISO8601Interval(string, &form, &parts);
	return status == 0 && form == DTK_DELTA && itmin2interval(&parts, interval) == 0;
}

/* Returns a new string in ISO 8601, with no unit above the day. */
char *
sbmsg_duration_print(Duration duration)
{
	char *printed = palloc(MAXDATELEN + 1);
	struct pg_itm parts;

	interval2itm(*DatumGetIntervalP(sbmsg_duration_to_interval(duration)), &parts);
	EncodeInterval(&parts, INTSTYLE_ISO_8601, printed);
	return printed;
}
