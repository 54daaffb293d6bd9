/*
 * entry.c
 *		What every SQL-callable function begins with.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/inval.h"

#include "api/entry.h"
#include "auth/rights.h"
#include "worker/launcher.h"

/* Refuses a database whose SQL is not of this library's version.  For a call that takes no right. */
void
sbmsg_api_enter(void)
{
	AcceptInvalidationMessages();
	sbmsg_catalog();
}

/* Also refuses a caller with no right at all.  The right that a call needs is checked where it finds its entity. */
void
sbmsg_api_enter_reading(void)
{
	sbmsg_api_enter();
	sbmsg_rights_require_some();
	sbmsg_launcher_ensure();
}

/* The access methods would write even in a read-only transaction. */
void
sbmsg_api_enter_writing(const char *function)
{
	sbmsg_api_enter_reading();
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
}
