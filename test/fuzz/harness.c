/*
 * harness.c
 *		src/rules as SQL functions, for tests.  harness.sql declares them.
 *
 * Whatever goes into the rules code is first copied to a chunk of exactly its
 * size, so that reading past it is noticed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "rules/json.h"
#include "rules/properties.h"
#include "rules/rule.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(harness_matches_all);
PG_FUNCTION_INFO_V1(harness_run);
PG_FUNCTION_INFO_V1(harness_candidates);
PG_FUNCTION_INFO_V1(harness_merge);
PG_FUNCTION_INFO_V1(harness_size);
PG_FUNCTION_INFO_V1(harness_parse_json);
PG_FUNCTION_INFO_V1(harness_overrun);

static void *
exact_copy(Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM(datum);

	return memcpy(palloc(VARSIZE(value)), value, VARSIZE(value));
}

static void *
attribute(HeapTupleHeader row, const char *name)
{
	bool is_null;
	Datum datum = GetAttributeByName(row, name, &is_null);

	return is_null ? NULL : exact_copy(datum);
}

static char *
string_attribute(HeapTupleHeader row, const char *name)
{
	text *value = attribute(row, name);

	return value != NULL ? pnstrdup(VARDATA(value), VARSIZE(value) - VARHDRSZ) : NULL;
}

static JsonbValue
json_cstring(const char *string)
{
	return json_string(string, (int) strlen(string));
}

/* The definition is freed, to show that the rule keeps nothing of it. */
static Rule *
compile(HeapTupleHeader row)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "definition", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool is_null;
	RuleDefinition definition = {
		.name = pstrdup("the rule"),
		.filter = string_attribute(row, "filter"),
		.correlation = attribute(row, "correlation"),
		.body_filter = attribute(row, "body_filter"),
		.action = string_attribute(row, "action"),
		.parameters = attribute(row, "parameters"),
		.property_types = attribute(row, "property_types"),
		.is_stored = DatumGetBool(GetAttributeByName(row, "is_stored", &is_null)),
	};
	Rule *rule;

	MemoryContextSwitchTo(caller);
	rule = sbmsg_rule_compile(&definition);
	MemoryContextDelete(scratch);
	return rule;
}

static Content *
read_content(HeapTupleHeader row)
{
	Content *content = palloc0(sizeof(Content));
	Jsonb *fields = attribute(row, "fields");

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
	{
		JsonbValue name = json_cstring(sbmsg_text_field_names[field]);
		JsonbValue value;

		if (sbmsg_json_find_member(fields, &name, &value))
			content->fields[field] = exact_copy(PointerGetDatum(
				cstring_to_text_with_len(value.val.string.val, value.val.string.len)));
	}
	content->properties =
		sbmsg_properties_make(attribute(row, "properties"), attribute(row, "property_types"));
	content->body = attribute(row, "body");
	return content;
}

/* Every message is number 7, of 100 bytes, sent at noon on 2000-01-01 to live an hour. */
static RuleInput
read_input(Datum message)
{
	Content *content = read_content(DatumGetHeapTupleHeader(message));

	sbmsg_content_check_limits(content);
	return (RuleInput){.content = content,
					   .sequence_number = 7,
					   .enqueued_sequence_number = 7,
					   .enqueued_at = 12 * USECS_PER_HOUR,
					   .scheduled_at = NEVER,
					   .ttl = USECS_PER_HOUR,
					   .size = 100};
}

static Jsonb *
fields_to_json(const Content *content)
{
	JsonbParseState *fields = NULL;

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
	{
		if (content->fields[field] != NULL)
			sbmsg_json_add_member(&fields, json_cstring(sbmsg_text_field_names[field]),
								  json_cstring(text_to_cstring(content->fields[field])));
	}
	return sbmsg_json_finish_object(fields);
}

/* Every column is passed by reference, and is null where its pointer is. */
static void
put_row(FunctionCallInfo fcinfo, int count, const void *const *columns)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum *values = palloc(sizeof(Datum) * count);
	bool *nulls = palloc(sizeof(bool) * count);

	for (int i = 0; i < count; i++)
	{
		values[i] = PointerGetDatum(columns[i]);
		nulls[i] = columns[i] == NULL;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static Datum *
rows_of(ArrayType *array, int *count)
{
	Datum *rows;

	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_DOUBLE, &rows, NULL, count);
	return rows;
}

static void
run_on(FunctionCallInfo fcinfo, const Rule *rule, RuleInput *input)
{
	char *error = NULL;
	RuleOutcome outcome = sbmsg_rule_match(rule, input, &error);
	RuleOutput output = {*input->content, input->ttl, input->scheduled_at};

	/* Twice: had the first run changed the message, the second would show it. */
	for (int run = 0; run < 2 && outcome == RULE_MATCH && sbmsg_rule_has_action(rule); run++)
	{
		if (!sbmsg_rule_apply(rule, input, &output, &error))
			outcome = RULE_ERROR;
	}

	if (outcome == RULE_MATCH)
	{
		Properties properties = output.content.properties;
		Interval ttl = {.time = output.ttl};

		/* What an action makes must be fit to send. */
		sbmsg_properties_make(properties.values, properties.types);
		sbmsg_content_check_limits(&output.content);
		put_row(fcinfo, 6,
				(const void *[]){cstring_to_text("match"), NULL, fields_to_json(&output.content),
								 properties.values, properties.types, &ttl});
	}
	else if (outcome == RULE_ERROR)
		put_row(fcinfo, 6, (const void *[6]){cstring_to_text("error"), cstring_to_text(error)});
	else
		put_row(fcinfo, 6, (const void *[6]){cstring_to_text("no match")});
}

Datum
harness_matches_all(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(sbmsg_rule_matches_all(compile(PG_GETARG_HEAPTUPLEHEADER(0))));
}

Datum
harness_run(PG_FUNCTION_ARGS)
{
	Rule *rule = compile(PG_GETARG_HEAPTUPLEHEADER(0));
	int count;
	Datum *messages = rows_of(PG_GETARG_ARRAYTYPE_P(1), &count);

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < count; i++)
	{
		RuleInput input = read_input(messages[i]);

		run_on(fcinfo, rule, &input);
	}
	return (Datum) 0;
}

/* The owners are elements of "rules", and become their numbers, from 1. */
static ArrayType *
numbers_of(const List *owners, Rule **rules)
{
	Datum *numbers = palloc(sizeof(Datum) * list_length(owners));

	for (int i = 0; i < list_length(owners); i++)
		numbers[i] = Int32GetDatum((int32) ((Rule **) list_nth(owners, i) - rules + 1));
	return construct_array(numbers, list_length(owners), INT4OID, sizeof(int32), true,
						   TYPALIGN_INT);
}

Datum
harness_candidates(PG_FUNCTION_ARGS)
{
	int num_rules;
	int num_messages;
	Datum *definitions = rows_of(PG_GETARG_ARRAYTYPE_P(0), &num_rules);
	Datum *messages = rows_of(PG_GETARG_ARRAYTYPE_P(1), &num_messages);
	Rule **rules = palloc(sizeof(Rule *) * num_rules);
	RuleIndex *index = sbmsg_rule_index_create();

	for (int i = 0; i < num_rules; i++)
	{
		rules[i] = compile(DatumGetHeapTupleHeader(definitions[i]));
		sbmsg_rule_index_add(index, rules[i], &rules[i]);
	}

	InitMaterializedSRF(fcinfo, 0);
	for (int m = 0; m < num_messages; m++)
	{
		RuleInput input = read_input(messages[m]);
		List *candidates = sbmsg_rule_index_candidates(index, &input);
		List *by_outcome[RULE_ERROR + 1] = {NIL};

		for (int i = 0; i < num_rules; i++)
		{
			char *error;
			RuleOutcome outcome = sbmsg_rule_match(rules[i], &input, &error);

			by_outcome[outcome] = lappend(by_outcome[outcome], &rules[i]);
		}
		put_row(fcinfo, 3,
				(const void *[]){numbers_of(candidates, rules),
								 numbers_of(by_outcome[RULE_MATCH], rules),
								 numbers_of(by_outcome[RULE_ERROR], rules)});
	}
	return (Datum) 0;
}

Datum
harness_merge(PG_FUNCTION_ARGS)
{
	Properties merged =
		sbmsg_properties_merge(read_content(PG_GETARG_HEAPTUPLEHEADER(0))->properties,
							   read_content(PG_GETARG_HEAPTUPLEHEADER(1))->properties);

	InitMaterializedSRF(fcinfo, 0);
	put_row(fcinfo, 2, (const void *[]){merged.values, merged.types});
	return (Datum) 0;
}

Datum
harness_size(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(sbmsg_content_check_limits(read_content(PG_GETARG_HEAPTUPLEHEADER(0))));
}

Datum
harness_parse_json(PG_FUNCTION_ARGS)
{
	bytea *bytes = exact_copy(PG_GETARG_DATUM(0));
	Jsonb *parsed = sbmsg_json_parse(VARDATA(bytes), (int) VARSIZE(bytes) - VARHDRSZ);

	if (parsed == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(parsed);
}

/* Reads the byte after a chunk, which must end the process. */
Datum
harness_overrun(PG_FUNCTION_ARGS)
{
	int32 size = PG_GETARG_INT32(0);

	PG_RETURN_INT32(((char *) palloc0(size))[size]);
}
