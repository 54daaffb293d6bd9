/*
 * testing.c
 *		The clock that tests can stop.
 *
 * The install script does not declare the function, so only a superuser can reach it.  The other
 * tools of the tests are in test/modules, and are never installed.
 */
#include "postgres.h"

#include "fmgr.h"

#include "clock.h"

TimestampTz sbmsg_stopped_clock;

PG_FUNCTION_INFO_V1(sbmsg_test_set_clock);

/* Stops this backend's clock at the given time.  A rollback does not undo it. */
Datum
sbmsg_test_set_clock(PG_FUNCTION_ARGS)
{
	sbmsg_stopped_clock = PG_GETARG_TIMESTAMPTZ(0);
	PG_RETURN_VOID();
}
