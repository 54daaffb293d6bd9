/*
 * jms.c
 *		SQL functions by which the gateway serves JMS clients.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/rights.h"
#include "entity/consumers.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "entity/tie.h"
#include "rules/properties.h"
#include "rules/selector.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_act_for_client);
PG_FUNCTION_INFO_V1(sbmsg_tie);
PG_FUNCTION_INFO_V1(sbmsg_untie);
PG_FUNCTION_INFO_V1(sbmsg_has_consumers);
PG_FUNCTION_INFO_V1(sbmsg_selects);

/* The selector that a call site has last parsed. */
typedef struct ParsedSelector
{
	MemoryContext context;
	const char *text; /* NULL if there is none */
	const Expression *tree;
} ParsedSelector;

/* Implements sb._act_for_client(). */
Datum
sbmsg_act_for_client(PG_FUNCTION_ARGS)
{
	sbmsg_api_enter_reading();
	sbmsg_tie_act_for_client();
	PG_RETURN_VOID();
}

static const Entity *
entity_to_listen_to(Store *store, FunctionCallInfo fcinfo)
{
	Address address = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "entity"));

	sbmsg_rights_require(RIGHT_LISTEN, address.entity);
	return address.entity;
}

/* Implements sb._tie(), which takes Listen, and returns the path. */
Datum
sbmsg_tie(PG_FUNCTION_ARGS)
{
	Store *store;
	const Entity *entity;
	text *path;

	sbmsg_api_enter_writing("sb._tie()");
	store = sbmsg_call_begin(RowExclusiveLock);
	entity = entity_to_listen_to(store, fcinfo);
	sbmsg_lifetime_require_ownership(store, entity);
	path = cstring_to_text(entity->path);
	sbmsg_tie_make(DatumGetInt64(sbmsg_arg_required(fcinfo, "tie")), entity);
	sbmsg_call_end(store);
	PG_RETURN_TEXT_P(path);
}

/* Implements sb._untie(), which touches only what is this connection's, and so takes no right. */
Datum
sbmsg_untie(PG_FUNCTION_ARGS)
{
	sbmsg_tie_undo(DatumGetInt64(sbmsg_arg_required(fcinfo, "tie")));
	PG_RETURN_VOID();
}

/* Implements sb._has_consumers(), which takes Listen. */
Datum
sbmsg_has_consumers(PG_FUNCTION_ARGS)
{
	Store *store;
	int count;

	sbmsg_api_enter_reading();
	store = sbmsg_call_begin(AccessShareLock);
	count = sbmsg_consumer_count(entity_to_listen_to(store, fcinfo)->id);
	sbmsg_call_end(store);
	PG_RETURN_BOOL(count > 0);
}

static const Expression *
selector_argument(FunctionCallInfo fcinfo)
{
	char *text = sbmsg_arg_required_string(fcinfo, "selector");
	ParsedSelector *parsed = fcinfo->flinfo->fn_extra;
	MemoryContext caller;

	if (parsed == NULL)
	{
		parsed = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(ParsedSelector));
		parsed->context =
			AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "sbmsg selector", ALLOCSET_SMALL_SIZES);
		fcinfo->flinfo->fn_extra = parsed;
	}
	if (parsed->text != NULL && strcmp(parsed->text, text) == 0)
		return parsed->tree;

	parsed->text = NULL;
	MemoryContextReset(parsed->context);
	caller = MemoryContextSwitchTo(parsed->context);
	parsed->tree = sbmsg_selector_parse(text, 0);
	parsed->text = pstrdup(text);
	MemoryContextSwitchTo(caller);
	return parsed->tree;
}

/* Implements sb._selects(), which reads only its arguments, and so takes no right. */
Datum
sbmsg_selects(PG_FUNCTION_ARGS)
{
	const Expression *selector = selector_argument(fcinfo);
	Content content = {
		.properties = sbmsg_properties_make(sbmsg_arg_optional_varlena(fcinfo, "properties"),
											sbmsg_arg_optional_varlena(fcinfo, "property_types")),
		.envelope = sbmsg_arg_optional_varlena(fcinfo, "envelope"),
	};
	RuleInput input = {.content = &content};
	Evaluation evaluation = {.input = &input};
	Truth truth;

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		content.fields[field] = sbmsg_arg_optional_varlena(fcinfo, sbmsg_text_field_names[field]);
	truth = sbmsg_selector_evaluate(&evaluation, selector);
	if (evaluation.error != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("could not evaluate selector: %s", evaluation.error),
				 errhint("Use a simpler pattern.")));
	PG_RETURN_BOOL(truth == TRUTH_TRUE);
}
