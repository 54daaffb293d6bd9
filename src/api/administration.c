/*
 * administration.c
 *		SQL functions for what only Azure's administration clients give an entity.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/authorization.h"
#include "auth/rights.h"
#include "entity/define.h"
#include "model/path.h"
#include "rules/json.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_azure_options);
PG_FUNCTION_INFO_V1(sbmsg_set_azure_options);
PG_FUNCTION_INFO_V1(sbmsg_authorization_rules);
PG_FUNCTION_INFO_V1(sbmsg_set_authorization_rules);
PG_FUNCTION_INFO_V1(sbmsg_new_key_mask);

#define MAX_OPTIONS_BYTES 8192

/*
 * Reads the row of the entity that the call names, if the caller manages it.  These functions are
 * called beside the rows of sb.entities, so like that view they make no difference between an
 * entity that has gone and one that is hidden.
 */
static bool
find_listed(FunctionCallInfo fcinfo, EntityRow *row)
{
	Store *store;
	Entity entity;
	Subqueue subqueue;
	bool found;

	sbmsg_api_enter();
	store = sbmsg_call_begin(AccessShareLock);
	found = sbmsg_entity_row_by_path(
		store, sbmsg_path_parse(sbmsg_arg_required_string(fcinfo, "entity"), &subqueue), row);
	sbmsg_call_end(store);
	if (!found || subqueue != SUBQUEUE_MAIN)
		return false;
	sbmsg_entity_decode(row, &entity);
	return sbmsg_rights_may_list(RIGHT_MANAGE, &entity);
}

static void
revise_entity(FunctionCallInfo fcinfo, void (*revise)(EntityRow *row, Jsonb *given),
			  const char *argument)
{
	Store *store = sbmsg_call_begin(RowExclusiveLock);
	char *path = sbmsg_arg_required_string(fcinfo, "entity");

	sbmsg_define_revise(store, path, revise, DatumGetJsonbP(sbmsg_arg_required(fcinfo, argument)));
	sbmsg_call_end(store);
}

/* Implements sb.azure_options(), which is null if there are none for the caller to see. */
Datum
sbmsg_azure_options(PG_FUNCTION_ARGS)
{
	EntityRow row;

	if (!find_listed(fcinfo, &row) || row.azure_options == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(row.azure_options);
}

static void
replace_options(EntityRow *row, Jsonb *options)
{
	if (!JB_ROOT_IS_OBJECT(options) || VARSIZE(options) > MAX_OPTIONS_BYTES ||
		sbmsg_json_least_digits(options) > MAX_OPTIONS_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("options must be a JSON object of at most %d bytes", MAX_OPTIONS_BYTES),
				 errhint("Give '{}' to remove them.")));
	row->azure_options = JB_ROOT_COUNT(options) > 0 ? options : NULL;
}

/* Implements sb.set_azure_options(), which takes Manage. */
Datum
sbmsg_set_azure_options(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_writing("sb.set_azure_options()");
	revise_entity(fcinfo, replace_options, "options");
	PG_RETURN_VOID();
}

/* Implements sb.authorization_rules(), which is null for an entity that the caller may not list. */
Datum
sbmsg_authorization_rules(PG_FUNCTION_ARGS)
{
	EntityRow row;

	if (!find_listed(fcinfo, &row))
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(sbmsg_authorization_show(&row));
}

/*
 * Implements sb.set_authorization_rules(), which takes Manage, and a token to make or change one.
 */
Datum
sbmsg_set_authorization_rules(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_writing("sb.set_authorization_rules()");
	revise_entity(fcinfo, sbmsg_authorization_replace, "rules");
	PG_RETURN_VOID();
}

/*
 * Implements sb.new_key_mask().  The entity may be yet to be made, and a mask with a new nonce
 * tells nothing, so this takes no right on it.
 */
Datum
sbmsg_new_key_mask(PG_FUNCTION_ARGS)
{
	Subqueue subqueue;
	char *path;

	sbmsg_api_enter_reading();
	path = sbmsg_path_parse(sbmsg_arg_required_string(fcinfo, "entity"), &subqueue);
	PG_RETURN_BYTEA_P(sbmsg_authorization_new_mask(path));
}
