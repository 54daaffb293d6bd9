/*
 * rule.h
 *		The rows of the rule table.
 *
 * Writers hold their topic's row locked, so they never meet one another here.
 */
#ifndef SBMSG_STORAGE_RULE_H
#define SBMSG_STORAGE_RULE_H

#include "model/entity.h"
#include "rules/rule_types.h"
#include "storage/table.h"

#define ALL_SUBSCRIPTIONS 0

/* The field is for this folder alone. */
typedef struct RuleScan
{
	IndexCursor cursor;
} RuleScan;

extern void sbmsg_rule_scan_open(RuleScan *scan, Store *store, EntityId topic,
								 EntityId subscription);
extern bool sbmsg_rule_scan_next(RuleScan *scan, EntityId *subscription,
								 RuleDefinition *definition);
extern void sbmsg_rule_scan_close(RuleScan *scan);

extern bool sbmsg_rule_find(Store *store, const Entity *subscription, const char *name,
							RuleDefinition *definition);
extern void sbmsg_rule_insert(Store *store, const Entity *subscription,
							  const RuleDefinition *definition);
extern bool sbmsg_rule_delete(Store *store, const Entity *subscription, const char *name);
extern void sbmsg_rule_delete_all(Store *store, EntityId topic, EntityId subscription);

#endif
