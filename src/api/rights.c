/*
 * rights.c
 *		SQL functions that grant, revoke and test rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/caller.h"
#include "auth/rights.h"
#include "entity/resolve.h"
#include "errors.h"
#include "storage/cache.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_grant);
PG_FUNCTION_INFO_V1(sbmsg_revoke);
PG_FUNCTION_INFO_V1(sbmsg_has_right);
PG_FUNCTION_INFO_V1(sbmsg_caller);
PG_FUNCTION_INFO_V1(sbmsg_caller_is_rule);
PG_FUNCTION_INFO_V1(sbmsg_caller_may);
PG_FUNCTION_INFO_V1(sbmsg_caller_may_list);
PG_FUNCTION_INFO_V1(sbmsg_in_scope);

static int
checked_right(const char *name)
{
	int right = sbmsg_grant_right_named(name);

	if (right == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("unrecognized right \"%.*s\"", sbmsg_path_quoted_length(name), name),
				 errhint("The rights are \"send\", \"peek\", \"listen\", \"manage\" and \"create\".")));
	return right;
}

static int
rights_in_list(const char *list)
{
	List *names;
	ListCell *cell;
	int rights = 0;

	if (!SplitIdentifierString(pstrdup(list), ',', &names) || names == NIL)
		return checked_right(list);
	foreach(cell, names)
		rights |= checked_right(lfirst(cell));
	return rights;
}

/* The name is taken as it is, like that given to has_table_privilege(). */
static Oid
role_argument(FunctionCallInfo fcinfo)
{
	return get_role_oid_or_public(sbmsg_arg_required_string(fcinfo, "role"));
}

static void
check_scope_fits(Address address, int rights)
{
	if (rights & RIGHT_CREATE)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("the right \"create\" applies only to the namespace"),
				 errhint("Leave the entity out.")));
	if (address.subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("a dead-letter queue has no rights of its own"),
				 errhint("Those on \"%s\" cover it.", address.entity->path)));
	if ((rights & RIGHT_SEND) && address.entity->kind == KIND_SUBSCRIPTION)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("the right \"send\" does not apply to subscription \"%s\"", address.entity->path),
				 errhint("Grant it on the topic.")));
}

static void
change_grants(FunctionCallInfo fcinfo, void (*change)(Store *, EntityId, Oid, int))
{
	Store *store = sbmsg_call_begin(RowExclusiveLock);
	char *path = sbmsg_arg_optional_string(fcinfo, "entity");
	Address address = {NULL};
	int rights;

	if (path != NULL)
		address = sbmsg_resolve_path(store, path);
	sbmsg_rights_require(RIGHT_MANAGE, address.entity);
	rights = rights_in_list(sbmsg_arg_required_string(fcinfo, "rights"));
	if (address.entity != NULL)
		check_scope_fits(address, rights);
	change(store, address.entity ? address.entity->id : NAMESPACE_SCOPE, role_argument(fcinfo),
		   rights);
	sbmsg_call_end(store);
}

/* Implements sb.grant(), which takes Manage on the entity, or without one on the namespace. */
Datum
sbmsg_grant(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_writing("sb.grant()");
	sbmsg_rights_prevent_under_token("grant rights");
	change_grants(fcinfo, sbmsg_grant_insert);
	PG_RETURN_VOID();
}

/* Implements sb.revoke(), which takes the same right as sb.grant(). */
Datum
sbmsg_revoke(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_writing("sb.revoke()");
	sbmsg_rights_prevent_under_token("revoke rights");
	change_grants(fcinfo, sbmsg_grant_delete);
	PG_RETURN_VOID();
}

/*
 * Implements sb.has_right().  Anybody may ask about their own roles, so an entity that is missing
 * or out of scope gives false, and no error that would tell which.
 */
Datum
sbmsg_has_right(PG_FUNCTION_ARGS)
{
	Store *store;
	Right right;
	char *path;
	Oid role;
	bool ignores_scope;
	const Entity *entity = NULL;
	Subqueue subqueue = SUBQUEUE_MAIN;
	bool exists = true;
	bool holds;

	sbmsg_api_enter();
	right = checked_right(sbmsg_arg_required_string(fcinfo, "right_name"));
	path = sbmsg_arg_optional_string(fcinfo, "entity");
	role = role_argument(fcinfo);
	ignores_scope = DatumGetBool(sbmsg_arg_required(fcinfo, "ignore_scope"));

	store = sbmsg_call_begin(AccessShareLock);
	if (path != NULL)
	{
		entity = sbmsg_cache_entity_by_path(store, sbmsg_path_parse(path, &subqueue));
		exists = entity != NULL;
	}
	if (role != ACL_ID_PUBLIC && !has_privs_of_role(sbmsg_caller_role(), role) &&
		!sbmsg_rights_caller_holds(RIGHT_MANAGE, entity, ""))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to see the rights of role \"%s\"", GetUserNameFromId(role, false)),
				 errhint("That takes the right \"manage\", or the privileges of that role.")));
	holds = exists && sbmsg_rights_role_holds(role, right, entity) &&
			sbmsg_rights_credential_allows(right, entity) &&
			(ignores_scope || sbmsg_caller_scope_covers_for(right, entity ? entity->path : "",
															sbmsg_path_suffix(subqueue)));
	sbmsg_call_end(store);
	PG_RETURN_BOOL(holds);
}

/* Implements sb._caller(), the role whose rights apply.  This and the rest serve the views. */
Datum
sbmsg_caller(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(sbmsg_caller_role());
}

/* Implements sb._caller_is_rule(): did an authorization rule sign the caller's token? */
Datum
sbmsg_caller_is_rule(PG_FUNCTION_ARGS)
{
	const Credential *credential = sbmsg_caller_credential();

	PG_RETURN_BOOL(credential != NULL && credential->is_rule);
}

static const Entity *
entity_argument(FunctionCallInfo fcinfo, const char *name)
{
	Store *store = sbmsg_call_begin(AccessShareLock);
	const Entity *entity =
		sbmsg_cache_entity_by_id(store, DatumGetInt64(sbmsg_arg_required(fcinfo, name)));

	sbmsg_call_end(store);
	return entity;
}

/*
 * Implements sb._caller_may(): has the caller a right on the entity with this id, or on a part of
 * it?
 */
Datum
sbmsg_caller_may(PG_FUNCTION_ARGS)
{
	Right right;
	const Entity *entity;

	sbmsg_api_enter();
	right = checked_right(sbmsg_arg_required_string(fcinfo, "right_name"));
	if (sbmsg_rights_caller_holds(right, NULL, ""))
		PG_RETURN_BOOL(true);
	entity = entity_argument(fcinfo, "scope");
	PG_RETURN_BOOL(entity != NULL && sbmsg_rights_caller_holds_in_part(right, entity));
}

/* Implements sb._caller_may_list(), which chooses the rows of sb.entities. */
Datum
sbmsg_caller_may_list(PG_FUNCTION_ARGS)
{
	const Entity *entity;

	sbmsg_api_enter();
	if (sbmsg_rights_may_list(RIGHT_PEEK, NULL))
		PG_RETURN_BOOL(true);
	entity = entity_argument(fcinfo, "entity_id");
	PG_RETURN_BOOL(entity != NULL && sbmsg_rights_may_list(RIGHT_PEEK, entity));
}

/* Implements sb._in_scope(): does the caller's token, if it has one, cover this path? */
Datum
sbmsg_in_scope(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(sbmsg_caller_scope_covers(sbmsg_arg_required_string(fcinfo, "path"), ""));
}
