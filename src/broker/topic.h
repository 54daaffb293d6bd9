/*
 * topic.h
 *		A topic's compiled rules.
 */
#ifndef SBMSG_TOPIC_H
#define SBMSG_TOPIC_H

#include "rules/rule.h"
#include "store/entity.h"

typedef struct SubscriptionRule
{
	EntityId subscription;
	const Rule *rule;
} SubscriptionRule;

extern List *sbmsg_topic_candidates(Store *store, const Entity *topic, RuleInput *input);

#endif
