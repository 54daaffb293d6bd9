/*
 * rule.h
 *		Subscription rules: compiling them, matching a message, running an
 *		action, and finding the rules that a message concerns.
 *
 * Only compiling raises errors.  What goes wrong with a rule on a message is
 * handed back as text, so that a send needs no subtransaction.
 */
#ifndef SBMSG_RULE_H
#define SBMSG_RULE_H

#include "rules/rule_types.h"

typedef struct RuleIndex RuleIndex;

/* The rule is made in the current memory context, and keeps nothing of the definition. */
extern Rule *sbmsg_rule_compile(const RuleDefinition *definition);
extern const char *sbmsg_rule_name(const Rule *rule);
extern bool sbmsg_rule_matches_all(const Rule *rule);
extern bool sbmsg_rule_has_action(const Rule *rule);
extern bool sbmsg_rule_reads_body(const Rule *rule);
extern bool sbmsg_rule_sets_schedule(const Rule *rule);

/* Sets *error when it returns RULE_ERROR. */
extern RuleOutcome sbmsg_rule_match(const Rule *rule, RuleInput *input, char **error);

/* Runs the rule's action and fills *output, or else returns false and sets *error. */
extern bool sbmsg_rule_apply(const Rule *rule, RuleInput *input, RuleOutput *output, char **error);

/* An index lives in the memory context that was current at its creation. */
extern RuleIndex *sbmsg_rule_index_create(void);
extern void sbmsg_rule_index_add(RuleIndex *index, const Rule *rule, void *owner);

/*
 * The owners of the rules that could match the message or fail on it, each
 * once and in the order they were added.  Give every rule an owner of its
 * own, or add an owner's rules one after another.
 */
extern List *sbmsg_rule_index_candidates(const RuleIndex *index, RuleInput *input);

#endif
