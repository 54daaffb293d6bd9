/*
 * topic.c
 *		A topic's compiled rules, and what else a send must know of its subscriptions.
 *
 * They are attached to the cached topic.  Every change to its subscriptions or
 * rules updates the topic's row, and so discards them in every backend.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "order.h"
#include "routing/topic.h"
#include "storage/cache.h"
#include "storage/entity.h"
#include "storage/rule.h"

static StreamRules *
find_stream(const CompiledTopic *topic, EntityId id)
{
	StaticAssertStmt(offsetof(StreamRules, stream) == 0, "streams are compared by their ids");
	return bsearch(&id, topic->streams, topic->stream_count, sizeof(StreamRules),
				   sbmsg_compare_int64);
}

/*
 * Compiles the rules of a scan into an index in the given context, and closes the scan.  Those of
 * the streams of "except" are left out, unless that is NULL.  Sets the flags of the summary.
 */
static RuleIndex *
compile_rules(RuleScan *scan, const CompiledTopic *except, MemoryContext compiled,
			  StreamRules *summary)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg rule row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(compiled);
	RuleIndex *index = sbmsg_rule_index_create();
	RuleDefinition definition;
	EntityId subscription;
	int count = 0;

	summary->selects_all = summary->reads_body = false;
	MemoryContextSwitchTo(scratch);
	while (sbmsg_rule_scan_next(scan, &subscription, &definition))
	{
		if (except == NULL || find_stream(except, subscription) == NULL)
		{
			SubscriptionRule *owner;

			MemoryContextSwitchTo(compiled);
			owner = palloc(sizeof(SubscriptionRule));
			*owner = (SubscriptionRule){subscription, sbmsg_rule_compile(&definition)};
			sbmsg_rule_index_add(index, owner->rule, owner);
			summary->reads_body |= sbmsg_rule_reads_body(owner->rule);
			summary->selects_all = ++count == 1 && sbmsg_rule_matches_all(owner->rule) &&
								   !sbmsg_rule_has_action(owner->rule);
			MemoryContextSwitchTo(scratch);
		}
		MemoryContextReset(scratch);
	}
	summary->is_empty = count == 0;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	sbmsg_rule_scan_close(scan);
	return index;
}

/*
 * Lists the streams, and finds the newest subscription.  Returns false if one has been dropped
 * meanwhile, since we can no longer tell what it was.
 */
static bool
list_subscriptions(Store *store, const Entity *topic, CompiledTopic *compiled)
{
	List *ids = sbmsg_entity_subscription_ids(store, topic->id);
	ListCell *cell;

	compiled->streams =
		MemoryContextAlloc(compiled->context, list_length(ids) * sizeof(StreamRules));
	compiled->stream_count = 0;
	compiled->newest_subscription = 0;
	foreach(cell, ids)
	{
		EntityId id = *(const EntityId *) lfirst(cell);
		const Entity *subscription = sbmsg_cache_entity_by_id(store, id);

		if (subscription == NULL)
			return false;
		if (subscription->is_stream)
			compiled->streams[compiled->stream_count++] = (StreamRules){id};
		compiled->newest_subscription = id;
	}
	return true;
}

static CompiledTopic *
compile_topic(Store *store, const Entity *topic)
{
	/* It dies with the call if a rule fails to compile. */
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg rules", ALLOCSET_START_SMALL_SIZES);
	CompiledTopic *compiled = MemoryContextAlloc(context, sizeof(CompiledTopic));
	RuleScan scan;
	StreamRules ignored;

	/* The list and the rules have a snapshot each, so start over if a subscription came between. */
	compiled->context = context;
	for (;;)
	{
		if (!list_subscriptions(store, topic, compiled))
			continue;
		sbmsg_rule_scan_open(&scan, store, topic->id, ALL_SUBSCRIPTIONS);
		if (sbmsg_entity_next_subscription_id(store, topic->id, compiled->newest_subscription) == 0)
			break;
		sbmsg_rule_scan_close(&scan);
	}
	compiled->index = compile_rules(&scan, compiled, context, &ignored);
	sbmsg_cache_attach(topic, context, compiled);
	return compiled;
}

/* Returns what a send needs of a cached topic. */
const CompiledTopic *
sbmsg_topic_compiled(Store *store, const Entity *topic)
{
	const CompiledTopic *compiled = sbmsg_cache_attachment(topic);

	Assert(topic->kind == KIND_TOPIC);
	return compiled != NULL ? compiled : compile_topic(store, topic);
}

/*
 * Returns the rules of one of a cached topic's streams, which stay valid until the call ends.
 * Returns NULL if the stream has been dropped, or is so new that we have not heard of it yet.
 */
const StreamRules *
sbmsg_topic_stream_rules(Store *store, const Entity *topic, EntityId stream)
{
	const CompiledTopic *compiled = sbmsg_topic_compiled(store, topic);
	StreamRules *rules = find_stream(compiled, stream);

	if (rules != NULL && rules->index == NULL)
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "sbmsg rules", ALLOCSET_START_SMALL_SIZES);
		RuleScan scan;

		sbmsg_rule_scan_open(&scan, store, topic->id, stream);
		rules->index = compile_rules(&scan, NULL, context, rules);
		MemoryContextSetParent(context, compiled->context);
	}
	return rules;
}

/* Compiles one subscription's rules as they are now, in the current memory context. */
const StreamRules *
sbmsg_topic_compile_subscription(Store *store, const Entity *subscription)
{
	StreamRules *rules = palloc(sizeof(StreamRules));
	RuleScan scan;

	sbmsg_rule_scan_open(&scan, store, subscription->root, subscription->id);
	rules->stream = subscription->id;
	rules->index = compile_rules(&scan, NULL, CurrentMemoryContext, rules);
	return rules;
}
