/*
 * routine.c
 *		Finds a handler's routine and role, and says what keeps it from running.
 *
 * The same check refuses a new handler, stops one that has lost what it needs, and tells
 * sb.health() why.
 *
 * The routine is found by name, so a deploy may drop and make it again.  But anybody who can create
 * in its schema could then have code of their own run as the handler's role.  So its owner must be
 * the one that the handler's creator chose to trust, or somebody who could take that role anyway.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "auth/rights.h"
#include "errors.h"
#include "handler/routine.h"
#include "storage/cache.h"

#define REPLACE_HINT "Call sb.create_handler() with or_replace => true."

static Oid
find_message_type(Store *store)
{
	Oid schema = RelationGetNamespace(sbmsg_store_table(store, TABLE_HANDLER));

	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("message"),
						   ObjectIdGetDatum(schema));
}

/* Can it be called once, with one message, and with nowhere to put a result? */
static bool
is_callable(Form_pg_proc function, Oid message_type)
{
	return (function->prokind == PROKIND_FUNCTION || function->prokind == PROKIND_PROCEDURE) &&
		   !function->proretset && function->pronargs == 1 &&
		   function->proargtypes.values[0] == message_type;
}

/* Fills in the names by which a routine will be found, or raises an error if it is unfit. */
void
sbmsg_routine_describe(Store *store, Oid function, HandlerRow *row)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_FUNCTION),
				 errmsg("routine with OID %u does not exist", function)));
	form = (Form_pg_proc) GETSTRUCT(tuple);
	if (!is_callable(form, find_message_type(store)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
				 errmsg("routine %s cannot handle messages", format_procedure(function)),
				 errhint("Give a function or procedure that takes one argument, of type sb.message, and returns no set.")));
	if (isAnyTempNamespace(form->pronamespace))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
				 errmsg("temporary routine %s cannot handle messages", format_procedure(function)),
				 errhint("Create it in an ordinary schema.")));
	row->routine_schema = get_namespace_name(form->pronamespace);
	row->routine_name = NameStr(form->proname);
	row->routine_owner = GetUserNameFromId(form->proowner, false);
}

/* Returns a handler's role, or InvalidOid if that does not exist. */
Oid
sbmsg_routine_role(const HandlerRow *row)
{
	if (row->awaits_role)
		return get_role_oid(row->role_name, true);
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(row->role)) ? row->role : InvalidOid;
}

static bool
refuse(HandlerProblem *problem, int sqlstate, const char *detail, const char *hint)
{
	*problem = (HandlerProblem){sqlstate, detail, hint};
	return false;
}

static bool
check_source(Store *store, Address source, HandlerProblem *problem)
{
	const Entity *entity = source.entity;
	const Entity *root = sbmsg_cache_entity_by_id(store, entity->root);

	if (entity->kind == KIND_TOPIC)
		return refuse(problem, ERRCODE_SBMSG_UNSUITABLE, "It is a topic.",
					  "Handle one of its subscriptions.");
	if (source.subqueue == SUBQUEUE_MAIN && entity->forward_to != NULL)
		return refuse(problem, ERRCODE_SBMSG_UNSUITABLE, "It forwards its messages.",
					  "Handle them where they go.");
	if ((root != NULL && root->temporary) || entity->non_durable ||
		(entity->unshared && source.subqueue == SUBQUEUE_MAIN))
		return refuse(problem, ERRCODE_SBMSG_UNSUITABLE,
					  "It is tied to connections: it is temporary, unshared or not durable.",
					  "Use a queue or subscription that is none of those.");
	return true;
}

static bool
worker_can_log_in(Oid role)
{
#ifdef HAVE_WORKERS_WITHOUT_LOGIN
	return true;
#else
	HeapTuple tuple = SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(role));

	return HeapTupleIsValid(tuple) && ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;
#endif
}

static bool
refuse_role(HandlerProblem *problem, Oid role, const char *lack, const char *hint)
{
	return refuse(problem, ERRCODE_INSUFFICIENT_PRIVILEGE,
				  psprintf("Role \"%s\" %s.", GetUserNameFromId(role, false), lack), hint);
}

static bool
check_role(const HandlerRow *row, Oid role, const Entity *entity, HandlerProblem *problem)
{
	if (!OidIsValid(role))
		return refuse(problem, ERRCODE_UNDEFINED_OBJECT,
					  psprintf(row->awaits_role ? "Role \"%s\" does not exist."
												: "Role \"%s\" has been dropped.",
							   row->role_name),
					  row->awaits_role ? "Create it." : REPLACE_HINT);
	if (!sbmsg_rights_role_holds(role, RIGHT_LISTEN, entity))
		return refuse_role(problem, role, "lacks the right \"listen\"", "Give it with sb.grant().");
	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, role, ACL_CONNECT) != ACLCHECK_OK)
		return refuse_role(problem, role, "may not connect to the database",
						   "Grant it CONNECT on the database.");
	if (!worker_can_log_in(role))
		return refuse_role(problem, role, "may not log in",
						   "Allow that, or build sbmsg for PostgreSQL 15.11, 16.7 or later.");
	return true;
}

static bool
check_function(const HandlerRow *row, Routine *routine, HandlerProblem *problem)
{
	const char *name = quote_qualified_identifier(row->routine_schema, row->routine_name);
	Oid schema = get_namespace_oid(row->routine_schema, true);
	HeapTuple tuple = SearchSysCacheCopy3(
		PROCNAMEARGSNSP, CStringGetDatum(row->routine_name),
		PointerGetDatum(buildoidvector(&routine->message_type, 1)), ObjectIdGetDatum(schema));
	Form_pg_proc form = HeapTupleIsValid(tuple) ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;
	const char *owner;

	if (form == NULL || !is_callable(form, routine->message_type))
		return refuse(problem, ERRCODE_UNDEFINED_FUNCTION,
					  psprintf("Routine %s(sb.message) does not exist.", name),
					  "Create it, or drop the handler.");
	owner = GetUserNameFromId(form->proowner, false);
	if (strcmp(owner, row->routine_owner) != 0 &&
		!member_can_set_role(form->proowner, routine->role))
		return refuse(problem, ERRCODE_INSUFFICIENT_PRIVILEGE,
					  psprintf("Routine %s now belongs to role \"%s\", not to \"%s\".", name, owner,
							   row->routine_owner),
					  "If that role may act as the handler's, call sb.create_handler() with "
					  "or_replace => true.");
	if (object_aclcheck(NamespaceRelationId, schema, routine->role, ACL_USAGE) != ACLCHECK_OK ||
		object_aclcheck(ProcedureRelationId, form->oid, routine->role, ACL_EXECUTE) != ACLCHECK_OK)
		return refuse_role(problem, routine->role, psprintf("may not execute %s", name),
						   "Grant it EXECUTE on the routine, and USAGE on its schema.");
	routine->function = form->oid;
	routine->is_procedure = form->prokind == PROKIND_PROCEDURE;
	return true;
}

/* Fills in the routine and returns true if the handler can run, and otherwise the problem. */
bool
sbmsg_routine_find(Store *store, const HandlerRow *row, Address source, Routine *routine,
				   HandlerProblem *problem)
{
	Assert(row->mailbox == sbmsg_address_mailbox(source));
	*routine = (Routine){.role = sbmsg_routine_role(row), .message_type = find_message_type(store)};
	return check_source(store, source, problem) &&
		   check_role(row, routine->role, source.entity, problem) &&
		   check_function(row, routine, problem);
}
