/*
 * rights.c
 *		SQL functions that grant, revoke and test rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/varlena.h"

#include "api/entry.h"
#include "broker/path.h"
#include "broker/rights.h"
#include "errors.h"
#include "store/cache.h"

PG_FUNCTION_INFO_V1(sbmsg_grant);
PG_FUNCTION_INFO_V1(sbmsg_revoke);
PG_FUNCTION_INFO_V1(sbmsg_has_right);
PG_FUNCTION_INFO_V1(sbmsg_caller_may);

static int
checked_right(const char *name)
{
	int right = sbmsg_right_named(name);

	if (right == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("unrecognized right \"%s\"", name),
				 errhint("The rights are \"send\", \"listen\", \"manage\" and \"create\".")));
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
role_argument(FunctionCallInfo fcinfo, int argument)
{
	return get_role_oid_or_public(sbmsg_required_string(fcinfo, argument, "role"));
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
	Address address = {NULL};
	int rights;

	if (!PG_ARGISNULL(2))
		address = sbmsg_resolve(store, sbmsg_optional_string(fcinfo, 2));
	sbmsg_require_right(RIGHT_MANAGE, address.entity);
	rights = rights_in_list(sbmsg_required_string(fcinfo, 0, "rights"));
	if (address.entity != NULL)
		check_scope_fits(address, rights);
	change(store, address.entity ? address.entity->id : NAMESPACE_SCOPE, role_argument(fcinfo, 1), rights);
	sbmsg_call_end(store);
}

Datum
sbmsg_grant(PG_FUNCTION_ARGS)
{
	sbmsg_enter_writing("sb.grant()");
	change_grants(fcinfo, sbmsg_grant_insert);
	PG_RETURN_VOID();
}

Datum
sbmsg_revoke(PG_FUNCTION_ARGS)
{
	sbmsg_enter_writing("sb.revoke()");
	change_grants(fcinfo, sbmsg_grant_delete);
	PG_RETURN_VOID();
}

/* Anybody may ask about their own roles.  A missing entity gives no right. */
Datum
sbmsg_has_right(PG_FUNCTION_ARGS)
{
	Right right = checked_right(sbmsg_required_string(fcinfo, 0, "right_name"));
	Oid role = role_argument(fcinfo, 2);
	Store *store = sbmsg_call_begin(AccessShareLock);
	const Entity *entity = NULL;
	Subqueue subqueue;
	bool exists = true;
	bool holds;

	if (!PG_ARGISNULL(1))
	{
		entity = sbmsg_entity_by_path(store, sbmsg_path_parse(sbmsg_optional_string(fcinfo, 1), &subqueue));
		exists = entity != NULL;
	}
	if (role != ACL_ID_PUBLIC && !has_privs_of_role(GetUserId(), role) &&
		!sbmsg_holds_right(GetUserId(), RIGHT_MANAGE, entity))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to see the rights of role \"%s\"", GetUserNameFromId(role, false)),
				 errhint("That takes the right \"manage\", or the privileges of that role.")));
	holds = exists && sbmsg_holds_right(role, right, entity);
	sbmsg_call_end(store);
	PG_RETURN_BOOL(holds);
}

/* For the views.  The arguments are a right and a scope. */
Datum
sbmsg_caller_may(PG_FUNCTION_ARGS)
{
	Right right = checked_right(sbmsg_optional_string(fcinfo, 0));
	const Entity *entity;
	Store *store;

	AcceptInvalidationMessages();
	if (sbmsg_holds_right(GetUserId(), right, NULL))
		PG_RETURN_BOOL(true);
	store = sbmsg_call_begin(AccessShareLock);
	entity = sbmsg_entity_by_id(store, PG_GETARG_INT64(1));
	sbmsg_call_end(store);
	PG_RETURN_BOOL(entity != NULL && sbmsg_holds_right(GetUserId(), right, entity));
}
