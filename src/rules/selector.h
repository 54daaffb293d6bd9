/*
 * selector.h
 *		JMS message selectors, which a filter holds as JMS 'text'.
 */
#ifndef SBMSG_SELECTOR_H
#define SBMSG_SELECTOR_H

#include "rules/evaluation.h"
#include "rules/tree.h"

extern Expression *sbmsg_selector_parse(const char *text, int depth);
extern Truth sbmsg_selector_evaluate(Evaluation *evaluation, const Expression *selector);

#endif
