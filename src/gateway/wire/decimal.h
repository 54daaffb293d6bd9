/*
 * decimal.h
 *		AMQP's decimals (IEEE 754, with a binary coefficient) to and from text.
 */
#ifndef SBMSG_GATEWAY_DECIMAL_H
#define SBMSG_GATEWAY_DECIMAL_H

#include "base/bytes.h"

#define DECIMAL128_SIZE 16

/* On either side of the point, in a property of type decimal. */
#define MAX_DECIMAL_DIGITS 40

/* Appends one of 4, 8 or 16 bytes.  If it does not fit, gives the nearest double and false. */
extern bool decimal_spell(Bytes decimal, GString *text, double *nearest);

/* From a number without an exponent.  Digits past the 34th are dropped. */
extern void decimal_parse(const char *text, uint8_t decimal[DECIMAL128_SIZE]);

#endif
