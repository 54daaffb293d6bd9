/*
 * entry.c
 *		What every SQL-callable function begins with.
 *
 * A function checks its call once, on the way in, and in this order:
 *
 * 1. One of the sbmsg_api_enter functions checks the version, and that the caller has some right.
 * 2. arguments.c turns each argument into its C type, and refuses a null or a value out of range.
 * 3. entity/resolve.c or entity/define.c finds the entity, and checks the right on it.
 *
 * What lies below takes the entity and the values on trust.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/inval.h"

#include "api/entry.h"
#include "auth/rights.h"
#include "worker/launcher.h"

/*
 * Begins a function that takes no right.  Catches up with the changes that others have committed,
 * and refuses a database whose SQL is not of this library's version.
 */
void
sbmsg_api_enter(void)
{
	AcceptInvalidationMessages();
	sbmsg_catalog();
}

/*
 * Begins a function that takes a right.  Also refuses a caller with none at all, and sees that the
 * launcher runs.  The particular right is checked where the call finds its entity.
 */
void
sbmsg_api_enter_reading(void)
{
	sbmsg_api_enter();
	sbmsg_rights_require_some();
	sbmsg_launcher_ensure();
}

/* As sbmsg_api_enter_reading(), for the named function that writes. */
void
sbmsg_api_enter_writing(const char *function)
{
	sbmsg_api_enter_reading();
	sbmsg_api_require_writable(function);
}

/*
 * Refuses the named function where a statement could not write.  We write through the access
 * methods, which would do so even there.
 */
void
sbmsg_api_require_writable(const char *function)
{
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
}
