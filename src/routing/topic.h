/*
 * topic.h
 *		A topic's compiled rules, and what else a send must know of its subscriptions.
 */
#ifndef SBMSG_ROUTING_TOPIC_H
#define SBMSG_ROUTING_TOPIC_H

#include "model/entity.h"
#include "rules/rule.h"
#include "storage/table.h"

typedef struct SubscriptionRule
{
	EntityId subscription;
	const Rule *rule;
} SubscriptionRule;

/* The rules of one stream, which its readers apply. */
typedef struct StreamRules
{
	EntityId stream;
	RuleIndex *index; /* of SubscriptionRules; NULL until somebody needs it */
	bool is_empty;	  /* there is no rule at all */
	bool selects_all; /* each message makes one copy, unchanged, so the rules need not be run */
	bool reads_body;  /* some filter does */
} StreamRules;

/* All of it is as of one moment, and stays valid until the call ends. */
typedef struct CompiledTopic
{
	RuleIndex *index;			  /* of the SubscriptionRules of all but the streams */
	EntityId newest_subscription; /* zero if there is none */
	int stream_count;
	StreamRules *streams; /* in the order of their ids */
	MemoryContext context;
} CompiledTopic;

extern const CompiledTopic *sbmsg_topic_compiled(Store *store, const Entity *topic);
extern const StreamRules *sbmsg_topic_stream_rules(Store *store, const Entity *topic,
												   EntityId stream);
extern const StreamRules *sbmsg_topic_compile_subscription(Store *store,
														   const Entity *subscription);

#endif
