/*
 * rule_types.h
 *		What goes into a rule, and what comes out of it.
 */
#ifndef SBMSG_RULES_RULE_TYPES_H
#define SBMSG_RULES_RULE_TYPES_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonpath.h"

#include "clock.h"
#include "model/content.h"

#define MAX_RULE_TEXT_BYTES 16384
#define MAX_RULE_DEPTH 200
#define MAX_CORRELATION_PROPERTIES 1000

/*
 * All but the name may be NULL.  Nothing is compressed or has a short header.
 *
 * A new rule is refused if it names a system property that it could never read or set, gives LIKE
 * a pattern that it could never use, or has too large a correlation or number.  Release 0.1.0
 * stored such rules, and refusing one of those would stop its whole topic.  So a stored rule always
 * compiles, and fails only when a message reaches a mistake.
 */
typedef struct RuleDefinition
{
	const char *name;
	const char *filter;
	Jsonb *correlation;
	JsonPath *body_filter;
	const char *action;
	Jsonb *parameters;
	Jsonb *property_types; /* of the correlation's properties and the parameters */
	bool is_stored;
} RuleDefinition;

/*
 * A message as rules see it.  Start from zeroes, for every message.  The
 * content must have passed sbmsg_content_check_limits.
 */
typedef struct RuleInput
{
	const Content *content;
	int64 sequence_number;
	int64 enqueued_sequence_number;
	TimestampTz enqueued_at;
	TimestampTz scheduled_at;		/* NEVER if it was not scheduled */
	int64 ttl;						/* microseconds; 0 if it never expires */
	int64 size;						/* bytes */
	const char *dead_letter_source; /* or NULL */

	/* Decoded on first use, in the memory context that is current then. */
	struct PropertySet *properties;
	bool body_is_parsed;
	Jsonb *body;
} RuleInput;

/* A message as an action leaves it.  What the action did not set is as in the RuleInput. */
typedef struct RuleOutput
{
	Content content; /* may point into the input's */
	int64 ttl;
	TimestampTz scheduled_at;
} RuleOutput;

typedef enum RuleOutcome
{
	RULE_NO_MATCH,
	RULE_MATCH,
	RULE_ERROR
} RuleOutcome;

/* A compiled rule; see tree.h. */
typedef struct Rule Rule;

#endif
