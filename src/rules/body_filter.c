/*
 * body_filter.c
 *		Filters on a JSON body, in PostgreSQL's own jsonpath.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "rules/body_filter.h"
#include "rules/json.h"

/* No item of a path takes this many times as many bytes stored as printed. */
#define MOST_STORED_PER_PRINTED 32

static bool
is_binary_predicate(JsonPathItemType type)
{
	return type == jpiAnd || type == jpiOr || type == jpiStartsWith || type == jpiEqual ||
		   type == jpiNotEqual || type == jpiLess || type == jpiGreater || type == jpiLessOrEqual ||
		   type == jpiGreaterOrEqual;
}

static bool
is_unary_predicate(JsonPathItemType type)
{
	return type == jpiNot || type == jpiIsUnknown || type == jpiExists;
}

static bool
is_predicate(JsonPath *path)
{
	JsonPathItem top;

	jspInit(&top, path);
	return !jspHasNext(&top) && (is_binary_predicate(top.type) || is_unary_predicate(top.type) ||
								 top.type == jpiLikeRegex);
}

/* In jsonpath's own printing, $" outside a string opens a variable and nothing else. */
static bool
uses_variable(const char *printed)
{
	bool in_string = false;

	for (const char *cursor = printed; *cursor != '\0'; cursor++)
	{
		if (in_string && *cursor == '\\')
			cursor++;
		else if (*cursor == '"')
			in_string = !in_string;
		else if (!in_string && cursor[0] == '$' && cursor[1] == '"')
			return true;
	}
	return false;
}

static bool
has_two_operands(JsonPathItemType type)
{
	return is_binary_predicate(type) || type == jpiAdd || type == jpiSub || type == jpiMul ||
		   type == jpiDiv || type == jpiMod;
}

static bool
has_one_operand(JsonPathItemType type)
{
	return is_unary_predicate(type) || type == jpiPlus || type == jpiMinus || type == jpiFilter;
}

static void check_numbers(JsonPathItem item);

static void
check_numbers_in_operands(JsonPathItem *item)
{
	JsonPathItem first;
	JsonPathItem second;

	if (has_two_operands(item->type))
	{
		jspGetLeftArg(item, &first);
		jspGetRightArg(item, &second);
		check_numbers(first);
		check_numbers(second);
	}
	else if (has_one_operand(item->type))
	{
		jspGetArg(item, &first);
		check_numbers(first);
	}
	else if (item->type == jpiLikeRegex)
	{
		/* The server has no accessor for this operand, so we take it as that of a filter. */
		JsonPathItem filter = {
			.type = jpiFilter, .base = item->base, .content.arg = item->content.like_regex.expr};

		check_numbers_in_operands(&filter);
	}
	else if (item->type == jpiIndexArray)
	{
		for (int i = 0; i < item->content.array.nelems; i++)
		{
			if (jspGetArraySubscript(item, &first, &second, i))
				check_numbers(second);
			check_numbers(first);
		}
	}
}

/* Refuses a long number in an item or in those that follow it. */
static void
check_numbers(JsonPathItem item)
{
	check_stack_depth();
	for (;;)
	{
		JsonPathItem next;

		if (item.type == jpiNumeric && sbmsg_json_number_is_long(jspGetNumeric(&item)))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("number in body_filter has too many digits"),
					 errhint(NUMBER_DIGITS_HINT)));
		check_numbers_in_operands(&item);
		if (!jspGetNext(&item, &next))
			return;
		item = next;
	}
}

SBMSG_NORETURN static void
refuse_as_too_long(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("body_filter is longer than %d bytes", MAX_RULE_TEXT_BYTES),
			 errhint("Split it into several rules.")));
}

/*
 * Refuses a new rule's path if it would be costly even to print.  The limit is on the printed
 * length, which sbmsg_body_filter_compile() goes on to check exactly.
 */
void
sbmsg_body_filter_check_limits(JsonPath *path)
{
	JsonPathItem top;

	if (VARSIZE(path) > MAX_RULE_TEXT_BYTES * MOST_STORED_PER_PRINTED)
		refuse_as_too_long();
	jspInit(&top, path);
	check_numbers(top);
}

/* Refuses a path that cannot serve as a filter, and otherwise returns a copy. */
JsonPath *
sbmsg_body_filter_compile(JsonPath *path)
{
	char *printed = DatumGetCString(DirectFunctionCall1(jsonpath_out, PointerGetDatum(path)));

	if (strlen(printed) > MAX_RULE_TEXT_BYTES)
		refuse_as_too_long();
	if (!is_predicate(path))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("body_filter must be a predicate"),
				 errhint("Compare the path with something, as in $.total > 100, or wrap it in exists().")));
	if (uses_variable(printed))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("body_filter cannot use variables"),
				 errhint("Write the value in the path. A key of the body is written $.name.")));
	pfree(printed);
	return DatumGetJsonPathPCopy(PointerGetDatum(path));
}

/* The variant with time zones, since the other raises an error where it would need one. */
static bool
path_is_true(JsonPath *path, Jsonb *body)
{
	LOCAL_FCINFO(call, 4);
	Datum arguments[] = {JsonbPGetDatum(body), PointerGetDatum(path),
						 DirectFunctionCall1(jsonb_in, CStringGetDatum("{}")),
						 BoolGetDatum(true) /* silent */};
	Datum result;

	InitFunctionCallInfoData(*call, NULL, lengthof(arguments), InvalidOid, NULL, NULL);
	for (size_t i = 0; i < lengthof(arguments); i++)
		call->args[i] = (NullableDatum){.value = arguments[i]};
	result = jsonb_path_match_tz(call);
	return !call->isnull && DatumGetBool(result);
}

/*
 * Even a silent jsonpath raises a few data exceptions, such as for a bad
 * datetime template or a ceiling that overflows, and only on some bodies.
 * They come from pure computation, which holds nothing but memory, so they
 * can be caught without a subtransaction.  No other error is caught.
 */
static RuleOutcome
run_path(JsonPath *path, Jsonb *body, char **error)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "sbmsg body filter", ALLOCSET_DEFAULT_SIZES);
	pg_tz *session_zone = session_timezone;
	uint32 interrupt_holdoff = InterruptHoldoffCount;
	uint32 cancel_holdoff = QueryCancelHoldoffCount;
	volatile RuleOutcome outcome = RULE_ERROR;

	PG_TRY();
	{
		/* Routing must not depend on the sender's TimeZone. */
		session_timezone = pg_tzset("GMT");
		MemoryContextSwitchTo(scratch);
		outcome = path_is_true(path, body) ? RULE_MATCH : RULE_NO_MATCH;
	}
	PG_CATCH();
	{
		session_timezone = session_zone;
		MemoryContextSwitchTo(caller);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		*error = CopyErrorData()->message;
		FlushErrorState();
		InterruptHoldoffCount = interrupt_holdoff;
		QueryCancelHoldoffCount = cancel_holdoff;
	}
	PG_END_TRY();

	session_timezone = session_zone;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return outcome;
}

/*
 * Tests a message's body, which is parsed on first use and kept in the input.  A body that is not
 * JSON does not match.  Sets *error if it returns RULE_ERROR.
 */
RuleOutcome
sbmsg_body_filter_match(JsonPath *path, RuleInput *input, char **error)
{
	const struct varlena *body = input->content->body;

	if (!input->body_is_parsed && body != NULL)
		input->body = sbmsg_json_parse(VARDATA_ANY(body), (int) VARSIZE_ANY_EXHDR(body));
	input->body_is_parsed = true;
	return input->body != NULL ? run_path(path, input->body, error) : RULE_NO_MATCH;
}
