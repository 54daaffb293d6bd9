/*
 * rule.c
 *		The rows of the rule table.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/formatting.h"

#include "storage/cursor.h"
#include "storage/row.h"
#include "storage/rule.h"

/*
 * Begins a scan of the latest rules of one subscription, or of all of a topic's, by subscription
 * and then by name.
 */
void
sbmsg_rule_scan_open(RuleScan *scan, Store *store, EntityId topic, EntityId subscription)
{
	sbmsg_cursor_open(&scan->cursor, store, INDEX_RULE, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where(&scan->cursor, 1, BTEqualStrategyNumber, topic);
	if (subscription != ALL_SUBSCRIPTIONS)
		sbmsg_cursor_where(&scan->cursor, 2, BTEqualStrategyNumber, subscription);
}

static void
open_by_name(RuleScan *scan, Store *store, const Entity *subscription, const char *name)
{
	sbmsg_rule_scan_open(scan, store, subscription->root, subscription->id);
	sbmsg_cursor_where_text(&scan->cursor, 3, asc_tolower(name, strlen(name)));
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

/* Copies the next rule into the current memory context, or returns false at the end. */
bool
sbmsg_rule_scan_next(RuleScan *scan, EntityId *subscription, RuleDefinition *definition)
{
	const TupleTableSlot *row = scan->cursor.row;

	if (!sbmsg_cursor_next(&scan->cursor))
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
		.is_stored = true,
	};
	return true;
}

/* Ends a scan. */
void
sbmsg_rule_scan_close(RuleScan *scan)
{
	sbmsg_cursor_close(&scan->cursor);
}

/* Copies a subscription's rule of that name, in any case, or returns false if there is none. */
bool
sbmsg_rule_find(Store *store, const Entity *subscription, const char *name,
				RuleDefinition *definition)
{
	RuleScan scan;
	EntityId owner;
	bool found;

	open_by_name(&scan, store, subscription, name);
	found = sbmsg_rule_scan_next(&scan, &owner, definition);
	sbmsg_rule_scan_close(&scan);
	return found;
}

static Datum
text_or_null(const char *string)
{
	return string ? CStringGetTextDatum(string) : PointerGetDatum(NULL);
}

/* Adds a rule whose name is free.  The caller must have written the topic's row. */
void
sbmsg_rule_insert(Store *store, const Entity *subscription, const RuleDefinition *definition)
{
	Datum values[NUM_RULE_COLUMNS] = {
		[COL_RULE_TOPIC_ID] = Int64GetDatum(subscription->root),
		[COL_RULE_SUBSCRIPTION_ID] = Int64GetDatum(subscription->id),
		[COL_RULE_FOLDED_NAME] =
			CStringGetTextDatum(asc_tolower(definition->name, strlen(definition->name))),
		[COL_RULE_NAME] = CStringGetTextDatum(definition->name),
		[COL_RULE_FILTER] = text_or_null(definition->filter),
		[COL_RULE_CORRELATION] = PointerGetDatum(definition->correlation),
		[COL_RULE_BODY_FILTER] = PointerGetDatum(definition->body_filter),
		[COL_RULE_ACTION] = text_or_null(definition->action),
		[COL_RULE_PARAMETERS] = PointerGetDatum(definition->parameters),
		[COL_RULE_PROPERTY_TYPES] = PointerGetDatum(definition->property_types),
	};
	bool nulls[NUM_RULE_COLUMNS] = {false};

	for (int column = COL_RULE_FILTER; column < NUM_RULE_COLUMNS; column++)
		nulls[column] = DatumGetPointer(values[column]) == NULL;
	sbmsg_row_insert(store, TABLE_RULE, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
}

static bool
delete_scanned(RuleScan *scan)
{
	bool found = false;

	while (sbmsg_cursor_next(&scan->cursor))
		found |= sbmsg_row_delete(scan->cursor.store, TABLE_RULE, scan->cursor.row->tts_tid,
								  ON_CONFLICT_WAIT, FLUSH_AT_COMMIT);
	sbmsg_cursor_close(&scan->cursor);
	return found;
}

/*
 * Deletes a rule, or returns false if there is none.  The caller must have written the topic's row.
 */
bool
sbmsg_rule_delete(Store *store, const Entity *subscription, const char *name)
{
	RuleScan scan;

	open_by_name(&scan, store, subscription, name);
	return delete_scanned(&scan);
}

/*
 * Deletes the rules of one subscription, or of all.  The caller must have written the topic's row.
 */
void
sbmsg_rule_delete_all(Store *store, EntityId topic, EntityId subscription)
{
	RuleScan scan;

	sbmsg_rule_scan_open(&scan, store, topic, subscription);
	delete_scanned(&scan);
}
