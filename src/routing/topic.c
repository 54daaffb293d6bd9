/*
 * topic.c
 *		A topic's compiled rules.
 *
 * They are attached to the cached topic.  Every change to its subscriptions or
 * rules updates the topic's row, and so discards them in every backend.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "routing/topic.h"
#include "rules/rule.h"
#include "storage/cache.h"
#include "storage/rule.h"

static RuleIndex *
compile_rules(Store *store, const Entity *topic)
{
	/* Both die with the call if a rule fails to compile. */
	MemoryContext compiled =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg rules", ALLOCSET_START_SMALL_SIZES);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg rule row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	RuleScan scan;
	RuleDefinition definition;
	EntityId subscription;
	RuleIndex *index;

	sbmsg_rule_scan_open(&scan, store, topic->id, ALL_SUBSCRIPTIONS);
	caller = MemoryContextSwitchTo(compiled);
	index = sbmsg_rule_index_create();
	MemoryContextSwitchTo(scratch);
	while (sbmsg_rule_scan_next(&scan, &subscription, &definition))
	{
		SubscriptionRule *owner;

		MemoryContextSwitchTo(compiled);
		owner = palloc(sizeof(SubscriptionRule));
		*owner = (SubscriptionRule){subscription, sbmsg_rule_compile(&definition)};
		sbmsg_rule_index_add(index, owner->rule, owner);
		MemoryContextSwitchTo(scratch);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	sbmsg_rule_scan_close(&scan);

	sbmsg_cache_attach(topic, compiled, index);
	return index;
}

/*
 * Returns the SubscriptionRules that may select a message or fail on it, in the order of their
 * subscriptions and names.  They stay valid until the call ends.
 */
List *
sbmsg_topic_candidates(Store *store, const Entity *topic, RuleInput *input)
{
	RuleIndex *index = sbmsg_cache_attachment(topic);

	return sbmsg_rule_index_candidates(index ? index : compile_rules(store, topic), input);
}
