/*
 * value.h
 *		Reading AMQP 1.0 values in place, with every bound checked.
 */
#ifndef SBMSG_GATEWAY_VALUE_H
#define SBMSG_GATEWAY_VALUE_H

#include "base/bytes.h"

#define AMQP_MAX_DEPTH 32

/* Of an array whose elements take no room, so that its size would not bound it. */
#define AMQP_MAX_EMPTY_ELEMENTS 255

typedef enum AmqpType
{
	AMQP_NULL, /* also what a missing field or key reads as */
	AMQP_BOOLEAN,
	AMQP_UBYTE,
	AMQP_USHORT,
	AMQP_UINT,
	AMQP_ULONG,
	AMQP_BYTE,
	AMQP_SHORT,
	AMQP_INT,
	AMQP_LONG,
	AMQP_FLOAT,
	AMQP_DOUBLE,
	AMQP_DECIMAL32,
	AMQP_DECIMAL64,
	AMQP_DECIMAL128,
	AMQP_CHAR,
	AMQP_TIMESTAMP,
	AMQP_UUID,
	AMQP_BINARY,
	AMQP_STRING,
	AMQP_SYMBOL,
	AMQP_LIST,
	AMQP_MAP,
	AMQP_ARRAY,
} AmqpType;

/* Zeroed, it is a null. */
typedef struct AmqpValue
{
	AmqpType type;
	Bytes encoded;	  /* all of it, descriptor too; absent for an array's element */
	Bytes descriptor; /* the outermost, encoded; absent unless it is described */
	Bytes content;	  /* what follows the constructor, size and count */
	uint32_t count;	  /* of a list, array or map, whose keys count too */
	uint64_t bits;	  /* of a boolean, char, timestamp or number; sign-extended */
} AmqpValue;

typedef struct AmqpIterator
{
	Bytes rest;
	uint32_t remaining;
	uint8_t element_code; /* of an array */
	Bytes element_descriptor;
} AmqpIterator;

static inline bool
amqp_is_text(const AmqpValue *value)
{
	return value->type == AMQP_STRING || value->type == AMQP_SYMBOL;
}

static inline bool
amqp_is_compound(const AmqpValue *value)
{
	return value->type == AMQP_LIST || value->type == AMQP_MAP || value->type == AMQP_ARRAY;
}

/*
 * Takes one value off the front of the input, checking all that is nested in
 * it, in time proportional to its size.  False if it is malformed, too deep,
 * or has a string or symbol that is not UTF-8.
 */
extern bool amqp_read(Bytes *input, AmqpValue *value);

/* A value that is no list, map or array has no elements. */
extern AmqpIterator amqp_elements(const AmqpValue *compound);
extern bool amqp_next(AmqpIterator *iterator, AmqpValue *element);

/* The first so many. */
extern void amqp_fields(const AmqpValue *list, AmqpValue *fields, size_t count);
extern AmqpValue amqp_field(const AmqpValue *list, uint32_t index);
extern AmqpValue amqp_lookup(const AmqpValue *map, const char *key); /* a string or symbol */

/* Whether a field that holds one symbol, or an array of them, has this one. */
extern bool amqp_has_symbol(const AmqpValue *symbols, const char *symbol);

/* A descriptor may be given as its code or as its name. */
extern bool amqp_is_described_as(const AmqpValue *value, uint64_t code, const char *name);
extern bool amqp_is_named(const AmqpValue *value, const char *name);

/* The value without its outermost descriptor. */
extern AmqpValue amqp_described_value(const AmqpValue *value);

/* True for an integer of any width that fits. */
extern bool amqp_integer(const AmqpValue *value, int64_t *integer);

/* A new copy of a string or symbol; NULL for anything else, or with a NUL within. */
extern char *amqp_text(const AmqpValue *value);

#endif
