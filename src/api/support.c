/*
 * support.c
 *		SQL functions that audit and reset shared memory, the trigger on our tables,
 *		and sb.parse_json().
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "api/entry.h"
#include "auth/rights.h"
#include "compat.h"
#include "handler/routine.h"
#include "rules/json.h"
#include "storage/call.h"
#include "storage/restore.h"
#include "worker/audit.h"
#include "worker/launcher.h"

PG_FUNCTION_INFO_V1(sbmsg_parse_json);
PG_FUNCTION_INFO_V1(sbmsg_audit);
PG_FUNCTION_INFO_V1(sbmsg_reset_hints);
PG_FUNCTION_INFO_V1(sbmsg_table_changed_trigger);

/* sb.parse_json(): returns a body as jsonb, or NULL if it is not JSON. */
Datum
sbmsg_parse_json(PG_FUNCTION_ARGS)
{
	text *body = PG_GETARG_TEXT_PP(0);
	Jsonb *json = sbmsg_json_parse(VARDATA_ANY(body), (int) VARSIZE_ANY_EXHDR(body));

	if (json == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(json);
}

/* sb.audit(): audits the database, and returns how many messages audits have had to find again. */
Datum
sbmsg_audit(PG_FUNCTION_ARGS)
{
	Store *store;
	int64 repairs;

	sbmsg_api_enter_reading();
	sbmsg_rights_require(RIGHT_MANAGE, NULL);
	PreventCommandDuringRecovery("sb.audit()");
	store = sbmsg_call_begin(RowExclusiveLock);
	repairs = sbmsg_audit_database(store);
	sbmsg_call_end(store);
	PG_RETURN_INT64(repairs);
}

/* sb.reset_hints(): has all that shared memory knows of this database's tables learned again. */
Datum
sbmsg_reset_hints(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_writing("sb.reset_hints()");
	sbmsg_rights_require(RIGHT_MANAGE, NULL);
	sbmsg_restore_note_change(false);
	PG_RETURN_VOID();
}

/*
 * Whoever can write to the tables can give themselves every right, so a privilege
 * such as that of pg_write_all_data is not enough.
 */
static void
check_may_write_directly(Relation table)
{
	if (!sbmsg_rights_is_administrator(GetUserId()) &&
		!has_privs_of_role(GetUserId(), table->rd_rel->relowner))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to change table \"%s\" directly", RelationGetRelationName(table)),
				 errhint("Use the functions in schema \"sb\".")));
}

/*
 * A row of the handler table runs code as its role.  The database's owner holds every right in
 * sbmsg, but must not become another role that way, least of all a superuser.
 */
static void
check_handler_roles(Relation changed)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	List *rows = NIL;
	ListCell *cell;

	if (RelationGetRelid(changed) == RelationGetRelid(sbmsg_store_table(store, TABLE_HANDLER)))
		rows = sbmsg_handler_row_list(store);
	foreach(cell, rows)
	{
		const HandlerRow *row = lfirst(cell);
		Oid role = sbmsg_routine_role(row);

		/* A dump says by a role of zero that it had been dropped, and that handler never runs. */
		if (!row->awaits_role && !OidIsValid(row->role))
			continue;
		if (!OidIsValid(role) || !member_can_set_role(GetUserId(), role))
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied to write a handler that runs as role \"%s\"",
							OidIsValid(role) ? GetUserNameFromId(role, false) : row->role_name),
					 errdetail("Changing the table of handlers takes being able to SET ROLE to each of their roles."),
					 errhint("Use sb.create_handler(), or restore as a superuser.")));
	}
	sbmsg_store_close(store);
}

/* The statement trigger on our tables.  Our own writes fire none, so it sees only plain SQL. */
Datum
sbmsg_table_changed_trigger(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (const TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not fired by the trigger manager");
	check_may_write_directly(trigger->tg_relation);
	if (TRIGGER_FIRED_AFTER(trigger->tg_event) && !superuser())
		check_handler_roles(trigger->tg_relation);
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event) && TRIGGER_FIRED_BEFORE(trigger->tg_event))
		sbmsg_restore_check_load(trigger->tg_relation);
	else if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		sbmsg_restore_note_load(trigger->tg_relation);
	sbmsg_launcher_ensure();
	sbmsg_restore_note_change(TRIGGER_FIRED_BY_INSERT(trigger->tg_event));
	return PointerGetDatum(NULL);
}
