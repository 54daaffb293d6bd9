/*
 * like.h
 *		The LIKE operator.
 */
#ifndef SBMSG_LIKE_H
#define SBMSG_LIKE_H

#include "rules/evaluation.h"

/* The operands are strings, but for a null escape when there is none. */
extern const char *sbmsg_like_problem(Value pattern, Value escape);
extern bool sbmsg_like(Evaluation *evaluation, Value string, Value pattern, Value escape);
extern int64 sbmsg_like_most_work(int string_length, Value pattern);

#endif
