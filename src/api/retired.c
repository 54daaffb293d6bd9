/*
 * retired.c
 *		Entry points that only the SQL of an earlier release names.
 *
 * Until ALTER EXTENSION has run, that SQL still calls them.  Without them its
 * users would be told of a missing symbol, and not of what to do.
 */
#include "postgres.h"

#include "fmgr.h"

#include "storage/catalog.h"

#define RETIRED_FUNCTION(name) \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS) \
	{ \
		sbmsg_catalog(); \
		elog(ERROR, "function %s is not part of this version of sbmsg", #name); \
	}

RETIRED_FUNCTION(sbmsg_is_own_write)
RETIRED_FUNCTION(sbmsg_rolled_back_deliveries)
RETIRED_FUNCTION(sbmsg_rolled_back_until)
