/*
 * clock.h
 *		Points in time and durations, both in microseconds.
 */
#ifndef SBMSG_CLOCK_H
#define SBMSG_CLOCK_H

#include "utils/timestamp.h"

typedef int64 Duration;

/* Later than any time.  Stands for NULL in the tables. */
#define NEVER DT_NOEND

#define MILLISECONDS(n) ((Duration) (n) *1000)
#define SECONDS(n) ((Duration) (n) *USECS_PER_SEC)

/* Admits .NET's "never", and keeps the sum of two durations a valid time. */
#define MAX_DURATION_YEARS 100000
#define MAX_DURATION ((Duration) MAX_DURATION_YEARS * 366 * USECS_PER_DAY)

/* The time at which a test has stopped this process's clock, or 0. */
extern PGDLLEXPORT TimestampTz sbmsg_stopped_clock;

static inline TimestampTz
sbmsg_now(void)
{
	return unlikely(sbmsg_stopped_clock != 0) ? sbmsg_stopped_clock : GetCurrentTimestamp();
}

/* A timeout for WaitLatch() that never ends before the deadline. */
static inline long
sbmsg_milliseconds_until(TimestampTz deadline)
{
	TimestampTz now = sbmsg_now();

	if (deadline <= now)
		return 0;
	return TimestampDifferenceMilliseconds(now, Min(deadline, now + USECS_PER_HOUR));
}

#endif
