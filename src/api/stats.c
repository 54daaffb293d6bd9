/*
 * stats.c
 *		The SQL function behind the view sb.stats.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"

#include "api/arguments.h"
#include "auth/rights.h"
#include "entity/lifetime.h"
#include "handler/state.h"
#include "message/ledger.h"
#include "notify/listeners.h"
#include "notify/waiters.h"
#include "row_image.h"
#include "stats/stats.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "stream/backlog.h"
#include "worker/launcher.h"

PG_FUNCTION_INFO_V1(sbmsg_stats);

enum
{
	COLUMN_ROLLED_BACK_TOTAL = NUM_COUNTERS,
	COLUMN_OLDEST_AGE,
	COLUMN_LAST_RECEIVED_AT,
	COLUMN_WAITERS,
	COLUMN_WAITER_PIDS,
	COLUMN_IS_EXACT,
	NUM_COLUMNS
};

/* Kept with the calling function, across the rows of one query. */
typedef struct StatsQuery
{
	TupleDesc descriptor;
	TimestampTz statement_start;
	int64 row_budget;
} StatsQuery;

static StatsQuery *
query_state(FunctionCallInfo fcinfo)
{
	StatsQuery *query = fcinfo->flinfo->fn_extra;

	if (query == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		query = palloc0(sizeof(StatsQuery));
		if (get_call_result_type(fcinfo, NULL, &query->descriptor) != TYPEFUNC_COMPOSITE ||
			query->descriptor->natts != NUM_COLUMNS)
			elog(ERROR, "function sb._stats does not match the sbmsg library");
		BlessTupleDesc(query->descriptor);
		fcinfo->flinfo->fn_extra = query;
		MemoryContextSwitchTo(caller);
	}
	if (query->statement_start != GetCurrentStatementStartTimestamp())
	{
		query->statement_start = GetCurrentStatementStartTimestamp();
		query->row_budget = STATS_ROW_BUDGET;
	}
	return query;
}

/* A topic's size includes its subscriptions', as its quota does. */
static void
add_subscription_sizes(Store *store, const Entity *topic, Stats *stats, int64 *row_budget)
{
	List *ids = sbmsg_entity_subscription_ids(store, topic->id);
	ListCell *cell;

	foreach(cell, ids)
	{
		const Entity *subscription = sbmsg_cache_entity_by_id(store, *(EntityId *) lfirst(cell));

		if (subscription != NULL)
		{
			Stats part = sbmsg_stats_read(store, subscription, row_budget);

			stats->counts[GAUGE_BYTES] += part.counts[GAUGE_BYTES];
			stats->is_exact &= part.is_exact;
		}
	}
}

static Datum
pid_array(const List *pids)
{
	Datum *elements = palloc(list_length(pids) * sizeof(Datum));

	for (int i = 0; i < list_length(pids); i++)
		elements[i] = Int32GetDatum(list_nth_int(pids, i));
	return PointerGetDatum(
		construct_array(elements, list_length(pids), INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

/*
 * A handler's call that has aborted its transaction is counted when its message is abandoned.  A
 * stream's never is, and the ledger does not know of it either.
 */
static int64
rolled_back_total(const Entity *entity)
{
	int64 total = sbmsg_ledger_rolled_back_total(entity->id);

	if (entity->is_stream)
		total += sbmsg_handler_state_read(MailboxOf(entity->id, SUBQUEUE_MAIN)).aborted_calls;
	return total;
}

static Datum
stats_row(Store *store, const Entity *entity, StatsQuery *query)
{
	Stats stats = sbmsg_stats_read(store, entity, &query->row_budget);
	bool has_oldest;

	/* Those who sign on with a topic are waiting on its streams, and show there. */
	List *pids = entity->kind == KIND_TOPIC ? NIL : sbmsg_waiters_pids(entity->id);
	int64 waiters = list_length(pids) + sbmsg_listeners_reported_waiters(entity->id);
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	RowImage row = {values, nulls};

	sbmsg_stream_add_backlog(store, entity, &stats, &query->row_budget);
	has_oldest = stats.oldest_at != NEVER;
	if (entity->kind == KIND_TOPIC)
		add_subscription_sizes(store, entity, &stats, &query->row_budget);
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		sbmsg_row_set(row, counter, Int64GetDatum(stats.counts[counter]), true);
	sbmsg_row_set(row, COLUMN_ROLLED_BACK_TOTAL, Int64GetDatum(rolled_back_total(entity)), true);
	sbmsg_row_set(row, COLUMN_OLDEST_AGE,
				  sbmsg_duration_to_interval(has_oldest ? Max(store->now - stats.oldest_at, 0) : 0),
				  has_oldest);
	sbmsg_row_set_time(row, COLUMN_LAST_RECEIVED_AT, stats.last_received_at);
	sbmsg_row_set(row, COLUMN_WAITERS, Int32GetDatum((int32) Min(waiters, PG_INT32_MAX)), true);
	sbmsg_row_set(row, COLUMN_WAITER_PIDS, pid_array(pids), true);
	sbmsg_row_set(row, COLUMN_IS_EXACT, BoolGetDatum(stats.is_exact), true);
	return HeapTupleGetDatum(heap_form_tuple(query->descriptor, values, nulls));
}

/* Takes an entity's id.  Returns null if it is gone, or none of the caller's business. */
Datum
sbmsg_stats(PG_FUNCTION_ARGS)
{
	Store *store = sbmsg_call_begin(AccessShareLock);
	const Entity *entity =
		sbmsg_cache_entity_by_id(store, DatumGetInt64(sbmsg_arg_required(fcinfo, "entity_id")));
	Datum row = 0;

	fcinfo->isnull = entity == NULL || !sbmsg_rights_may_monitor(entity) ||
					 sbmsg_lifetime_is_over(store, entity);
	if (!fcinfo->isnull)
	{
		sbmsg_launcher_ensure();
		row = stats_row(store, entity, query_state(fcinfo));
	}
	sbmsg_call_end(store);
	return row;
}
