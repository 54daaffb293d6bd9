/*
 * entry.c
 *		What every SQL-callable function begins with.
 *
 * No function is strict: a NULL where a value is needed is an error, not a call
 * that silently does nothing.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/entry.h"
#include "broker/rights.h"
#include "order.h"
#include "rules/properties.h"
#include "worker/launcher.h"

/* The right that a call needs is checked where it finds its entity. */
void
sbmsg_enter_reading(void)
{
	sbmsg_require_some_right();
	sbmsg_launcher_ensure();
}

/* The access methods would write even in a read-only transaction. */
void
sbmsg_enter_writing(const char *function)
{
	sbmsg_enter_reading();
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
}

Datum
sbmsg_required(FunctionCallInfo fcinfo, int argument, const char *name)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must not be null", name),
				 strcmp(name, "lock_token") == 0
					 ? errhint("Only messages received in peek_lock mode have a token, and need settling.")
					 : errhint("Give a value, or leave the argument out if it has a default.")));
	return PG_GETARG_DATUM(argument);
}

char *
sbmsg_required_string(FunctionCallInfo fcinfo, int argument, const char *name)
{
	return TextDatumGetCString(sbmsg_required(fcinfo, argument, name));
}

char *
sbmsg_optional_string(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(argument));
}

void *
sbmsg_optional_varlena(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? NULL : PG_DETOAST_DATUM(PG_GETARG_DATUM(argument));
}

/* Zero if it is not given. */
Duration
sbmsg_lock_duration_argument(FunctionCallInfo fcinfo, int argument)
{
	if (PG_ARGISNULL(argument))
		return 0;
	return sbmsg_duration_checked("lock_duration", PG_GETARG_DATUM(argument), MIN_LOCK_DURATION, MAX_LOCK_DURATION);
}

Duration
sbmsg_wait_argument(FunctionCallInfo fcinfo, int argument, const char *function)
{
	Duration wait = sbmsg_duration_checked("wait", sbmsg_required(fcinfo, argument, "wait"), 0, MAX_DURATION);

	if (wait > 0 && IsolationUsesXactSnapshot())
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				 errmsg("%s can wait only at isolation level READ COMMITTED", function),
				 errdetail("This transaction's snapshot would never show a new message."),
				 errhint("Use CALL sb.wait() before the transaction begins.")));
	return wait;
}

/* Reads "properties" and, after it, "property_types". */
Properties
sbmsg_properties_arguments(FunctionCallInfo fcinfo, int first_argument)
{
	return sbmsg_properties_make(sbmsg_optional_varlena(fcinfo, first_argument),
								 sbmsg_optional_varlena(fcinfo, first_argument + 1));
}

/* Unpacks a list.  If "nulls" is NULL, null elements are refused. */
int
sbmsg_array_elements(ArrayType *array, const char *name, Datum **elements, bool **nulls)
{
	int16 length;
	bool by_value;
	char alignment;
	int count;

	if (ARR_NDIM(array) > 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be a one-dimensional array", name),
				 errhint("Flatten it with unnest() and array_agg().")));
	if (nulls == NULL && array_contains_nulls(array))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must not contain nulls", name),
				 errhint("Remove them with array_remove().")));
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, elements, nulls, &count);
	return count;
}

/* Unpacks "sequence_numbers", without repeats. */
int
sbmsg_sorted_numbers(ArrayType *array, int64 **numbers)
{
	Datum *elements;
	int count = sbmsg_array_elements(array, "sequence_numbers", &elements, NULL);

	*numbers = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
		(*numbers)[i] = DatumGetInt64(elements[i]);
	qsort(*numbers, count, sizeof(int64), sbmsg_compare_int64);
	return (int) qunique(*numbers, count, sizeof(int64), sbmsg_compare_int64);
}

void
sbmsg_report_both_given(const char *one, const char *other)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("cannot use both %s and %s", one, other),
			 errhint("Leave one of them out.")));
}
