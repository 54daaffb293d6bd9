/*
 * evaluate.h
 *		Evaluating conditions and values.
 */
#ifndef SBMSG_EVALUATE_H
#define SBMSG_EVALUATE_H

#include "rules/evaluation.h"
#include "rules/tree.h"

extern Truth sbmsg_evaluate_condition(Evaluation *evaluation, const Expression *condition);
extern Value sbmsg_evaluate_value(Evaluation *evaluation, const Expression *expression);
extern Property *sbmsg_find_user_property(Evaluation *evaluation, const Expression *expression);
extern bool sbmsg_check_reference(Evaluation *evaluation, const Reference *reference);

#endif
