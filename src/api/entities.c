/*
 * entities.c
 *		SQL functions that manage entities and rules.
 *
 * An argument that a function lacks reads as null, so each signature lists only
 * the settings that its kind of entity has.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/rights.h"
#include "entity/consumers.h"
#include "entity/define.h"
#include "entity/resolve.h"
#include "errors.h"
#include "history/start.h"
#include "storage/cache.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_create_queue);
PG_FUNCTION_INFO_V1(sbmsg_create_topic);
PG_FUNCTION_INFO_V1(sbmsg_create_subscription);
PG_FUNCTION_INFO_V1(sbmsg_alter_entity);
PG_FUNCTION_INFO_V1(sbmsg_drop_entity);
PG_FUNCTION_INFO_V1(sbmsg_detach);
PG_FUNCTION_INFO_V1(sbmsg_max_message_bytes);
PG_FUNCTION_INFO_V1(sbmsg_create_rule);
PG_FUNCTION_INFO_V1(sbmsg_drop_rule);

static bool
flag_argument(FunctionCallInfo fcinfo, const char *name)
{
	return DatumGetBool(sbmsg_arg_required(fcinfo, name));
}

static Settings
settings_arguments(FunctionCallInfo fcinfo)
{
	Settings given;

	for (int id = 0; id < NUM_SETTINGS; id++)
		given.values[id] = sbmsg_arg(fcinfo, sbmsg_settings[id].name);
	return given;
}

static IfExists
if_exists_arguments(FunctionCallInfo fcinfo)
{
	bool keep = flag_argument(fcinfo, "if_not_exists");
	bool replace = flag_argument(fcinfo, "or_replace");

	if (keep && replace)
		sbmsg_arg_report_both_given("if_not_exists", "or_replace");
	if (replace)
		return IF_EXISTS_REPLACE;
	return keep ? IF_EXISTS_KEEP : IF_EXISTS_FAIL;
}

static RuleDefinition
rule_arguments(FunctionCallInfo fcinfo, const char *name)
{
	return (RuleDefinition){
		.name = name,
		.filter = sbmsg_arg_optional_string(fcinfo, "filter"),
		.correlation = sbmsg_arg_optional_varlena(fcinfo, "correlation"),
		.body_filter = sbmsg_arg_optional_varlena(fcinfo, "body_filter"),
		.action = sbmsg_arg_optional_string(fcinfo, "action"),
		.parameters = sbmsg_arg_optional_varlena(fcinfo, "parameters"),
		.property_types = sbmsg_arg_optional_varlena(fcinfo, "property_types"),
	};
}

static Store *
begin_change(const char *function)
{
	sbmsg_api_enter_writing(function);
	return sbmsg_call_begin(RowExclusiveLock);
}

static Datum
create_destination(FunctionCallInfo fcinfo, const char *function, EntityKind kind)
{
	Store *store = begin_change(function);
	Settings given = settings_arguments(fcinfo);
	bool is_temporary = sbmsg_setting_number(&given, SETTING_TEMPORARY) != 0;
	bool is_nameless = is_temporary && sbmsg_arg(fcinfo, "name").isnull;
	char *name = is_nameless ? sbmsg_path_generate() : sbmsg_arg_required_string(fcinfo, "name");
	char *path = sbmsg_define_destination(store, kind, name, &given, if_exists_arguments(fcinfo));

	sbmsg_call_end(store);
	return CStringGetTextDatum(path);
}

/* Implements sb.create_queue(), which takes the right Create, and returns the path. */
Datum
sbmsg_create_queue(PG_FUNCTION_ARGS)
{
	return create_destination(fcinfo, "sb.create_queue()", KIND_QUEUE);
}

/* Implements sb.create_topic(), which takes the right Create, and returns the path. */
Datum
sbmsg_create_topic(PG_FUNCTION_ARGS)
{
	return create_destination(fcinfo, "sb.create_topic()", KIND_TOPIC);
}

/* Implements sb.create_subscription(), which takes Manage on the topic, and returns the path. */
Datum
sbmsg_create_subscription(PG_FUNCTION_ARGS)
{
	Store *store = begin_change("sb.create_subscription()");
	char *topic = sbmsg_arg_required_string(fcinfo, "topic");
	char *name = sbmsg_arg_required_string(fcinfo, "name");
	Settings given = settings_arguments(fcinfo);
	RuleDefinition first_rule = rule_arguments(fcinfo, DEFAULT_RULE_NAME);
	NullableDatum start_at = sbmsg_arg(fcinfo, "start_at");
	EntityId created;
	char *path = sbmsg_define_subscription(store, topic, name, &given, &first_rule,
										   if_exists_arguments(fcinfo), &created);

	/* A deploy that runs again must not deliver the history again. */
	if (created != 0 && !start_at.isnull)
		sbmsg_start_subscription(store, created, DatumGetTimestampTz(start_at.value));
	sbmsg_call_end(store);
	return CStringGetTextDatum(path);
}

static SettingId
setting_named(const char *name)
{
	for (int id = 0; id < NUM_SETTINGS; id++)
	{
		if (pg_strcasecmp(name, sbmsg_settings[id].name) == 0)
			return id;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("unrecognized setting \"%.*s\"", sbmsg_path_quoted_length(name), name),
			 errhint("Settings are named like the columns of the view sb.entities.")));
}

/*
 * Implements sb.alter_entity(), which takes Manage.  A null argument changes nothing, so a setting
 * can be cleared only by naming it in "reset".
 */
Datum
sbmsg_alter_entity(PG_FUNCTION_ARGS)
{
	Store *store = begin_change("sb.alter_entity()");
	char *path = sbmsg_arg_required_string(fcinfo, "entity");
	Settings given = settings_arguments(fcinfo);
	ArrayType *names = sbmsg_arg_optional_varlena(fcinfo, "reset");
	bool reset[NUM_SETTINGS] = {false};
	Datum *elements;
	int count = names ? sbmsg_arg_array_elements(names, "reset", &elements, NULL) : 0;

	for (int i = 0; i < count; i++)
	{
		SettingId id = setting_named(TextDatumGetCString(elements[i]));

		if (!given.values[id].isnull)
			sbmsg_arg_report_both_given(sbmsg_settings[id].name, "a reset of it");
		reset[id] = true;
	}
	sbmsg_define_alter(store, path, &given, reset);
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/* Implements sb.drop_entity(), which takes Manage. */
Datum
sbmsg_drop_entity(PG_FUNCTION_ARGS)
{
	Store *store = begin_change("sb.drop_entity()");
	char *path = sbmsg_arg_required_string(fcinfo, "entity");

	sbmsg_define_drop(store, path, flag_argument(fcinfo, "if_exists"));
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/*
 * Implements sb.detach(), which takes Listen.  It does nothing if this connection is no consumer.
 */
Datum
sbmsg_detach(PG_FUNCTION_ARGS)
{
	Store *store = begin_change("sb.detach()");
	Address address = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "subscription"));

	sbmsg_rights_require(RIGHT_LISTEN, address.entity);
	if (address.entity->kind != KIND_SUBSCRIPTION || address.subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot detach from \"%s\" because it is not a subscription", sbmsg_path_of(address)),
				 errhint("Use sb.drop_entity() to end a temporary queue or topic early.")));
	if (sbmsg_consumer_is_us(address.entity->id))
		sbmsg_consumer_detach(address.entity->id);
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/*
 * Implements sb.max_message_bytes().  Senders and readers size their buffers by it, and a sender
 * may not read sb.entities, so it takes either Send or Peek.
 */
Datum
sbmsg_max_message_bytes(PG_FUNCTION_ARGS)
{
	Store *store;
	Address address;
	const Entity *root;
	int32 limit;

	sbmsg_api_enter_reading();
	store = sbmsg_call_begin(AccessShareLock);
	address = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "entity"));
	if (!sbmsg_rights_caller_holds(RIGHT_SEND, address.entity, sbmsg_path_suffix(address.subqueue)))
		sbmsg_resolve_require_right(RIGHT_PEEK, address);
	root = sbmsg_cache_entity_by_id(store, address.entity->root);
	if (root == NULL)
		sbmsg_path_report_missing(address.entity->path);
	limit = root->max_message_bytes;
	sbmsg_call_end(store);
	PG_RETURN_INT32(limit);
}

/* Implements sb.create_rule(), which takes Manage, or Listen on the topic. */
Datum
sbmsg_create_rule(PG_FUNCTION_ARGS)
{
	Store *store = begin_change("sb.create_rule()");
	char *subscription = sbmsg_arg_required_string(fcinfo, "subscription");
	RuleDefinition rule = rule_arguments(fcinfo, sbmsg_arg_required_string(fcinfo, "name"));

	sbmsg_define_rule(store, subscription, &rule, flag_argument(fcinfo, "or_replace"));
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/* Implements sb.drop_rule(), which takes Manage, or Listen on the topic. */
Datum
sbmsg_drop_rule(PG_FUNCTION_ARGS)
{
	Store *store = begin_change("sb.drop_rule()");
	char *subscription = sbmsg_arg_required_string(fcinfo, "subscription");
	char *name = sbmsg_arg_required_string(fcinfo, "name");

	sbmsg_define_drop_rule(store, subscription, name, flag_argument(fcinfo, "if_exists"));
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}
