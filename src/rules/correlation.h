/*
 * correlation.h
 *		Correlation filters: fields and properties that must equal given values.
 */
#ifndef SBMSG_CORRELATION_H
#define SBMSG_CORRELATION_H

#include "rules/tree.h"

extern Jsonb *sbmsg_correlation_properties(Jsonb *correlation);
extern void sbmsg_correlation_check_limits(Jsonb *correlation);
extern void sbmsg_correlation_compile(Rule *rule, Jsonb *correlation, Jsonb *types);
extern bool sbmsg_correlation_matches(const Rule *rule, RuleInput *input);

#endif
