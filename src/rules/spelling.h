/*
 * spelling.h
 *		Values to and from text.
 */
#ifndef SBMSG_SPELLING_H
#define SBMSG_SPELLING_H

#include "rules/value.h"

extern bool sbmsg_value_parse(Value string, ValueKind kind, Value *result);
extern Value sbmsg_value_print(Value value);

#endif
