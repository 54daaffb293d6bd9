/*
 * rule.c
 *		The rows of the rule table.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/formatting.h"

#include "storage/rule.h"

/* Scans rules under one snapshot, by subscription and then by name. */
void
sbmsg_rule_cursor_open(IndexCursor *cursor, Store *store, EntityId topic, EntityId subscription)
{
	sbmsg_cursor_open(cursor, store, INDEX_RULE, sbmsg_latest_snapshot());
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, topic);
	if (subscription != ALL_SUBSCRIPTIONS)
		sbmsg_cursor_where(cursor, 2, BTEqualStrategyNumber, subscription);
}

static void
open_by_name(IndexCursor *cursor, Store *store, const Entity *subscription, const char *name)
{
	sbmsg_rule_cursor_open(cursor, store, subscription->root, subscription->id);
	sbmsg_cursor_where_text(cursor, 3, asc_tolower(name, strlen(name)));
}

static char *
string_column(const TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? NULL : TextDatumGetCString(row->tts_values[column]);
}

static void *
binary_column(const TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? NULL : PG_DETOAST_DATUM_COPY(row->tts_values[column]);
}

bool
sbmsg_rule_next(IndexCursor *cursor, EntityId *subscription, RuleDefinition *definition)
{
	const TupleTableSlot *row = cursor->row;

	if (!sbmsg_cursor_next(cursor))
		return false;
	*subscription = DatumGetInt64(row->tts_values[COL_RULE_SUBSCRIPTION_ID]);
	*definition = (RuleDefinition){
		.name = string_column(row, COL_RULE_NAME),
		.filter = string_column(row, COL_RULE_FILTER),
		.correlation = binary_column(row, COL_RULE_CORRELATION),
		.body_filter = binary_column(row, COL_RULE_BODY_FILTER),
		.action = string_column(row, COL_RULE_ACTION),
		.parameters = binary_column(row, COL_RULE_PARAMETERS),
		.property_types = binary_column(row, COL_RULE_PROPERTY_TYPES),
		.is_stored = true};
	return true;
}

bool
sbmsg_rule_find(Store *store, const Entity *subscription, const char *name, RuleDefinition *definition)
{
	IndexCursor cursor;
	EntityId owner;
	bool found;

	open_by_name(&cursor, store, subscription, name);
	found = sbmsg_rule_next(&cursor, &owner, definition);
	sbmsg_cursor_close(&cursor);
	return found;
}

static Datum
text_or_null(const char *string)
{
	return string ? CStringGetTextDatum(string) : PointerGetDatum(NULL);
}

void
sbmsg_rule_insert(Store *store, const Entity *subscription, const RuleDefinition *definition)
{
	Datum values[NUM_RULE_COLUMNS] = {
		[COL_RULE_TOPIC_ID] = Int64GetDatum(subscription->root),
		[COL_RULE_SUBSCRIPTION_ID] = Int64GetDatum(subscription->id),
		[COL_RULE_FOLDED_NAME] = CStringGetTextDatum(asc_tolower(definition->name, strlen(definition->name))),
		[COL_RULE_NAME] = CStringGetTextDatum(definition->name),
		[COL_RULE_FILTER] = text_or_null(definition->filter),
		[COL_RULE_CORRELATION] = PointerGetDatum(definition->correlation),
		[COL_RULE_BODY_FILTER] = PointerGetDatum(definition->body_filter),
		[COL_RULE_ACTION] = text_or_null(definition->action),
		[COL_RULE_PARAMETERS] = PointerGetDatum(definition->parameters),
		[COL_RULE_PROPERTY_TYPES] = PointerGetDatum(definition->property_types)};
	bool nulls[NUM_RULE_COLUMNS] = {false};

	for (int column = COL_RULE_FILTER; column < NUM_RULE_COLUMNS; column++)
		nulls[column] = DatumGetPointer(values[column]) == NULL;
	sbmsg_table_insert(store, TABLE_RULE, values, nulls);
}

static bool
delete_scanned(IndexCursor *cursor)
{
	bool found = false;

	while (sbmsg_cursor_next(cursor))
		found |= sbmsg_table_delete(cursor->store, TABLE_RULE, cursor->row->tts_tid, ON_CONFLICT_WAIT);
	sbmsg_cursor_close(cursor);
	return found;
}

bool
sbmsg_rule_delete(Store *store, const Entity *subscription, const char *name)
{
	IndexCursor cursor;

	open_by_name(&cursor, store, subscription, name);
	return delete_scanned(&cursor);
}

void
sbmsg_rule_delete_all(Store *store, EntityId topic, EntityId subscription)
{
	IndexCursor cursor;

	sbmsg_rule_cursor_open(&cursor, store, topic, subscription);
	delete_scanned(&cursor);
}
