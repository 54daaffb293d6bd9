/*
 * topic.h
 *		A topic's compiled rules.
 *
 * Private to this folder.
 */
#ifndef SBMSG_ROUTING_TOPIC_H
#define SBMSG_ROUTING_TOPIC_H

#include "model/entity.h"
#include "rules/rule_types.h"
#include "storage/table.h"

typedef struct SubscriptionRule
{
	EntityId subscription;
	const Rule *rule;
} SubscriptionRule;

extern List *sbmsg_topic_candidates(Store *store, const Entity *topic, RuleInput *input);

#endif
