/*
 * arithmetic.h
 *		The operators + - * / and %, on all but strings.
 */
#ifndef SBMSG_ARITHMETIC_H
#define SBMSG_ARITHMETIC_H

#include "rules/evaluation.h"

/* No operand is null. */
extern Value sbmsg_arithmetic(Evaluation *evaluation, Value left, char symbol, Value right);
extern Value sbmsg_apply_sign(Evaluation *evaluation, char symbol, Value value);

#endif
