/*
 * body_filter.h
 *		Filters on a JSON body, in PostgreSQL's own jsonpath.
 */
#ifndef SBMSG_BODY_FILTER_H
#define SBMSG_BODY_FILTER_H

#include "rules/rule_types.h"

extern void sbmsg_body_filter_check_limits(JsonPath *path);
extern JsonPath *sbmsg_body_filter_compile(JsonPath *path);
extern RuleOutcome sbmsg_body_filter_match(JsonPath *path, RuleInput *input, char **error);

#endif
