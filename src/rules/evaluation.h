/*
 * evaluation.h
 *		The state of one filter or action running on one message.
 *
 * A function that fails records why and returns UNKNOWN, and its callers stop
 * as soon as they see the error.
 */
#ifndef SBMSG_EVALUATION_H
#define SBMSG_EVALUATION_H

#include "rules/rule_types.h"
#include "rules/value.h"

/*
 * Most work is bounded by the length of the rule's text.  What is not draws
 * on an allowance: LIKE by the step, and strings by the byte, at a rate that
 * keeps them to a few megabytes.
 */
#define WORK_ALLOWED INT64CONST(100000000)
#define WORK_PER_BYTE 16

typedef enum Truth
{
	TRUTH_FALSE,
	TRUTH_TRUE,
	TRUTH_UNKNOWN
} Truth;

typedef struct Evaluation
{
	RuleInput *input;
	int64 work_done;
	char *error; /* the first, or NULL */
} Evaluation;

extern Value sbmsg_fail(Evaluation *evaluation, const char *format, ...) pg_attribute_printf(2, 3);
extern bool sbmsg_spend(Evaluation *evaluation, int64 work);
extern bool sbmsg_spend_on(Evaluation *evaluation, Value value);

#endif
