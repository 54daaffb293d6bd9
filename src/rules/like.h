/*
 * like.h
 *		The LIKE operator.
 */
#ifndef SBMSG_LIKE_H
#define SBMSG_LIKE_H

#include "rules/evaluation.h"

/* Can LIKE take a value of this kind for its text? */
static inline bool
kind_has_text(ValueKind kind)
{
	return kind == VALUE_STRING || kind == VALUE_BOOLEAN || kind == VALUE_UUID ||
		   kind_is_number(kind);
}

extern bool sbmsg_like(Evaluation *evaluation, Value value, Value pattern, Value escape);
extern int64 sbmsg_like_most_work(int string_length, Value pattern);

#endif
