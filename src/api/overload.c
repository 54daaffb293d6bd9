/*
 * overload.c
 *		The body of every overload that sql/install/85_overloads.sql declares.
 *
 * The parser has converted the arguments to types that are stored like those of the main routine,
 * so all that is left is to call that.  A wrapper in SQL would run it in a query of its own, where
 * discard.c could not see what the caller does with the messages.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "parser/parse_coerce.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "version.h"

PG_FUNCTION_INFO_V1(sbmsg_call_overloaded);

/* The routine that an overload calls.  It is kept in the overload's fn_extra. */
typedef struct MainRoutine
{
	FmgrInfo function;

	/* For each argument that is an array of one of our types, the element type that it needs. */
	Oid element_types[FUNC_MAX_ARGS];
} MainRoutine;

/*
 * Can the overload's arguments be passed to this routine, and its result be returned, as they are?
 * If so, fills element_types.
 */
static bool
is_main_routine(Form_pg_proc candidate, Form_pg_proc overload, Oid *element_types)
{
	if (candidate->oid == overload->oid || candidate->pronamespace != overload->pronamespace ||
		candidate->pronargs != overload->pronargs || candidate->proisstrict ||
		candidate->prorettype != overload->prorettype ||
		candidate->proretset != overload->proretset)
		return false;

	for (int i = 0; i < overload->pronargs; i++)
	{
		Oid needed = candidate->proargtypes.values[i];
		Oid given = overload->proargtypes.values[i];

		element_types[i] = needed == given ? InvalidOid : get_element_type(needed);
		if (OidIsValid(element_types[i])
				? !IsBinaryCoercible(element_types[i], get_element_type(given))
				: !IsBinaryCoercible(needed, given))
			return false;
	}
	return true;
}

/*
 * Finds the main routine, and checks that the user may execute it: an administrator who has closed
 * a routine need not know that it has an overload.
 */
static MainRoutine *
look_up_main_routine(const FmgrInfo *caller)
{
	MainRoutine *routine = MemoryContextAlloc(caller->fn_mcxt, sizeof(MainRoutine));
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(caller->fn_oid));
	Form_pg_proc overload;
	CatCList *namesakes;
	Oid found = InvalidOid;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", caller->fn_oid);
	overload = (Form_pg_proc) GETSTRUCT(row);
	namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, NameGetDatum(&overload->proname));
	for (int i = 0; i < namesakes->n_members && !OidIsValid(found); i++)
	{
		Form_pg_proc candidate = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (is_main_routine(candidate, overload, routine->element_types))
			found = candidate->oid;
	}
	ReleaseSysCacheList(namesakes);
	if (!OidIsValid(found))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("function \"%s\" does not match the sbmsg library", NameStr(overload->proname)),
				 errdetail("There is no other function of that name for it to call."),
				 errhint(SBMSG_UPDATE_HINT)));

	if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(found),
										  CStringGetTextDatum("EXECUTE"))))
		aclcheck_error(ACLCHECK_NO_PRIV,
					   overload->prokind == PROKIND_PROCEDURE ? OBJECT_PROCEDURE : OBJECT_FUNCTION,
					   NameStr(overload->proname));
	ReleaseSysCache(row);
	InvokeFunctionExecuteHook(found);

	/* The expression gives the type of a body, and the place of a receive in the plan. */
	fmgr_info_cxt(found, &routine->function, caller->fn_mcxt);
	fmgr_info_set_expr(caller->fn_expr, &routine->function);
	return routine;
}

/* Calls the other routine of the same name with the same arguments, and returns its result. */
Datum
sbmsg_call_overloaded(PG_FUNCTION_ARGS)
{
	LOCAL_FCINFO(call, FUNC_MAX_ARGS);
	MainRoutine *routine = fcinfo->flinfo->fn_extra;
	Datum result;

	if (routine == NULL)
		fcinfo->flinfo->fn_extra = routine = look_up_main_routine(fcinfo->flinfo);

	InitFunctionCallInfoData(*call, &routine->function, PG_NARGS(), PG_GET_COLLATION(),
							 fcinfo->context, fcinfo->resultinfo);
	for (int i = 0; i < PG_NARGS(); i++)
	{
		call->args[i] = fcinfo->args[i];

		/* Unlike other values, an array has its type written in it. */
		if (OidIsValid(routine->element_types[i]) && !PG_ARGISNULL(i))
		{
			ArrayType *array = PG_GETARG_ARRAYTYPE_P_COPY(i);

			ARR_ELEMTYPE(array) = routine->element_types[i];
			call->args[i].value = PointerGetDatum(array);
		}
	}
	result = FunctionCallInvoke(call);
	fcinfo->isnull = call->isnull;
	return result;
}
