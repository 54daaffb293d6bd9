/*
 * topology.c
 *		What the topology functions, which are written in SQL, need from C.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "api/plain_json.h"
#include "auth/caller.h"
#include "auth/rights.h"
#include "compat.h"
#include "entity/forward.h"
#include "entity/prune.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "storage/key_lock.h"

PG_FUNCTION_INFO_V1(sbmsg_check_some_right);
PG_FUNCTION_INFO_V1(sbmsg_list_settings);
PG_FUNCTION_INFO_V1(sbmsg_plain_json);
PG_FUNCTION_INFO_V1(sbmsg_lock_topology);
PG_FUNCTION_INFO_V1(sbmsg_forward_is_suspended);
PG_FUNCTION_INFO_V1(sbmsg_prune_entity);

#define MAX_DOCUMENT_MEBIBYTES 64

/* Locked like the path of a new entity, and no entity can have it. */
#define TOPOLOGY_LOCK_PATH "$topology"

Datum
sbmsg_check_some_right(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_reading();
	PG_RETURN_VOID();
}

/* A row for each setting of each kind of entity. */
Datum
sbmsg_list_settings(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	for (EntityKind kind = KIND_QUEUE; kind <= KIND_SUBSCRIPTION; kind <<= 1)
	{
		for (int id = 0; id < NUM_SETTINGS; id++)
		{
			const SettingDefinition *setting = &sbmsg_settings[id];
			Datum values[] = {CStringGetTextDatum(sbmsg_entity_kind_name(kind)),
							  CStringGetTextDatum(setting->name),
							  ObjectIdGetDatum(setting->type),
							  CStringGetTextDatum(setting->default_text ? setting->default_text : "")};
			bool nulls[] = {false, false, false, setting->default_text == NULL};

			if (setting->kinds & kind)
				tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		}
	}
	return (Datum) 0;
}

/* Takes UTF-8 bytes, and returns text in the database's encoding. */
Datum
sbmsg_plain_json(PG_FUNCTION_ARGS)
{
	bytea *document = DatumGetByteaPP(sbmsg_arg_required(fcinfo, "document"));
	int length = (int) VARSIZE_ANY_EXHDR(document);
	char *json;

	if (length > MAX_DOCUMENT_MEBIBYTES * 1024 * 1024)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("document is larger than %d MiB", MAX_DOCUMENT_MEBIBYTES),
				 errhint("Split it, and apply the parts in one transaction.")));

	/* A zero byte is copied too, and fails the conversion. */
	json = palloc(length + 1);
	memcpy(json, VARDATA_ANY(document), length);
	json[length] = '\0';
	if (strlen(json) == (size_t) length)
		sbmsg_document_make_plain(json);
	PG_RETURN_TEXT_P(cstring_to_text(pg_any_to_server(json, length, PG_UTF8)));
}

/*
 * Waits for other deploys, and returns the export as the last of them left it.
 * The caller's own snapshot may be older, and entities are changed regardless.
 */
Datum
sbmsg_lock_topology(PG_FUNCTION_ARGS)
{
	Store *store;
	SPIPlanPtr plan;
	Datum topology;
	bool is_null;

	sbmsg_api_enter_writing("sb.apply_topology()");
	store = sbmsg_call_begin(AccessShareLock);
	(void) sbmsg_key_lock(store, (RowKey){TABLE_ENTITY, 0, TOPOLOGY_LOCK_PATH});
	sbmsg_call_end(store);

	SPI_connect();
	plan = SPI_prepare("SELECT sb.export_topology()", 0, NULL);
	if (SPI_execute_snapshot(plan, NULL, NULL, sbmsg_latest_snapshot(), InvalidSnapshot, true, false, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not export the topology");
	topology = SPI_datumTransfer(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null), false, -1);
	SPI_finish();
	return topology;
}

/* False for an entity that the caller does not manage, and so could not set a forward of. */
Datum
sbmsg_forward_is_suspended(PG_FUNCTION_ARGS)
{
	bool is_suspended = false;
	const Entity *source;
	Store *store;

	sbmsg_api_enter_reading();
	store = sbmsg_call_begin(AccessShareLock);
	source = sbmsg_entity_by_path(store, sbmsg_arg_required_string(fcinfo, "entity"));
	if (source != NULL && sbmsg_rights_role_holds(sbmsg_caller_role(), RIGHT_MANAGE, source) &&
		sbmsg_rights_credential_allows(RIGHT_MANAGE, source))
	{
		for (int subqueue = 0; subqueue < NUM_FORWARDS && !is_suspended; subqueue++)
		{
			if (sbmsg_forward_target(source, subqueue) != NULL)
				(void) sbmsg_forward_destination(store, source, subqueue, &is_suspended);
		}
	}
	sbmsg_call_end(store);
	PG_RETURN_BOOL(is_suspended);
}

Datum
sbmsg_prune_entity(PG_FUNCTION_ARGS)
{
	Store *store;

	sbmsg_api_enter_writing("sb.apply_topology()");
	store = sbmsg_call_begin(RowExclusiveLock);
	sbmsg_prune(store, sbmsg_arg_required_string(fcinfo, "entity"));
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}
