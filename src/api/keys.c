/*
 * keys.c
 *		SQL functions for access keys and their tokens.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/caller.h"
#include "auth/keys.h"
#include "auth/rights.h"
#include "auth/token.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_create_access_key);
PG_FUNCTION_INFO_V1(sbmsg_drop_access_key);
PG_FUNCTION_INFO_V1(sbmsg_new_token_challenge);
PG_FUNCTION_INFO_V1(sbmsg_use_access_token);
PG_FUNCTION_INFO_V1(sbmsg_caller_may_drop_keys);

#define MAX_FURTHER_TOKENS 8

/* Implements sb.create_access_key(), which returns the key. */
Datum
sbmsg_create_access_key(PG_FUNCTION_ARGS)
{
	Store *store;
	char *name;
	char *key;

	sbmsg_api_enter_writing("sb.create_access_key()");
	sbmsg_rights_prevent_under_token("create an access key");
	name = sbmsg_arg_required_string(fcinfo, "name");
	store = sbmsg_call_begin(RowExclusiveLock);
	key = sbmsg_keys_create(store, name,
							get_role_oid(sbmsg_arg_required_string(fcinfo, "role"), false));
	sbmsg_call_end(store);
	PG_RETURN_TEXT_P(cstring_to_text(key));
}

/*
 * Implements sb.drop_access_key().  It takes no right, so that a role that has lost all of them can
 * still end its keys.
 */
Datum
sbmsg_drop_access_key(PG_FUNCTION_ARGS)
{
	Store *store;
	char *name;

	sbmsg_api_enter();
	sbmsg_api_require_writable("sb.drop_access_key()");
	sbmsg_rights_prevent_under_token("drop an access key");
	name = sbmsg_arg_required_string(fcinfo, "name");
	store = sbmsg_call_begin(RowExclusiveLock);
	sbmsg_keys_drop(store, name, DatumGetBool(sbmsg_arg_required(fcinfo, "if_exists")));
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/* Implements sb.new_token_challenge().  It touches only this connection, so it checks nothing. */
Datum
sbmsg_new_token_challenge(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(sbmsg_token_renew_challenge()));
}

/* Appends the elements of "also" that are not null.  Returns how many there were. */
static int
further_tokens(ArrayType *also, Datum *tokens)
{
	Datum *elements;
	bool *nulls;
	int length;
	int count = 0;

	if (ArrayGetNItems(ARR_NDIM(also), ARR_DIMS(also)) > MAX_FURTHER_TOKENS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("also must not have more than %d elements", MAX_FURTHER_TOKENS),
				 errhint("Use one token with a wider scope.")));
	length = sbmsg_arg_array_elements(also, "also", &elements, &nulls);
	for (int i = 0; i < length; i++)
	{
		if (!nulls[i])
			tokens[count++] = elements[i];
	}
	return count;
}

/*
 * Implements sb.use_access_token().  A null token gives the user's own rights back.  The
 * connection's role needs no right, since the token is its own authority.
 */
Datum
sbmsg_use_access_token(PG_FUNCTION_ARGS)
{
	Datum tokens[1 + MAX_FURTHER_TOKENS];
	ArrayType *also;
	TupleDesc descriptor;
	AcceptedTokens accepted;

	/*
	 * Even the check of the version can fail, and no error may leave the earlier rights in force.
	 */
	sbmsg_caller_suspend();
	sbmsg_api_enter();
	if (sbmsg_arg(fcinfo, "token").isnull)
	{
		sbmsg_caller_resume();
		PG_RETURN_NULL();
	}
	get_call_result_type(fcinfo, NULL, &descriptor);
	tokens[0] = sbmsg_arg_required(fcinfo, "token");
	also = sbmsg_arg_optional_varlena(fcinfo, "also");
	accepted = sbmsg_token_accept(tokens, 1 + (also ? further_tokens(also, tokens + 1) : 0));
	return HeapTupleGetDatum(heap_form_tuple(
		descriptor,
		(Datum[]){CStringGetTextDatum(accepted.scope), TimestampTzGetDatum(accepted.expires_at)},
		(bool[]){false, false}));
}

/* Implements sb._caller_may_drop_keys(), with which sb.access_keys hides other roles' keys. */
Datum
sbmsg_caller_may_drop_keys(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter();
	PG_RETURN_BOOL(sbmsg_keys_may_drop(DatumGetObjectId(sbmsg_arg_required(fcinfo, "role"))));
}
