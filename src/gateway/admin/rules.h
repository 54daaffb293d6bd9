/*
 * rules.h
 *		The operations on rules.
 */
#ifndef SBMSG_GATEWAY_RULES_H
#define SBMSG_GATEWAY_RULES_H

#include "admin/exchange.h"

extern void rules_list(Exchange *exchange);
extern void rule_get(Exchange *exchange);
extern void rule_put(Exchange *exchange);
extern void rule_drop(Exchange *exchange);

/* Adds the queries that give a new subscription this rule instead of $Default. */
extern bool rules_replace_default(const Exchange *exchange, Job *job, xmlNode *description,
								  Failure *failure);

#endif
