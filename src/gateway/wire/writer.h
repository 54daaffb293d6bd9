/*
 * writer.h
 *		Appending AMQP 1.0 values to a buffer.
 */
#ifndef SBMSG_GATEWAY_WRITER_H
#define SBMSG_GATEWAY_WRITER_H

#include "wire/value.h"

/* A NULL string or absent bytes is written as null. */
extern void amqp_put_null(GByteArray *out);
extern void amqp_put_string(GByteArray *out, const char *string);
extern void amqp_put_symbol(GByteArray *out, const char *symbol);

/* A uuid, binary, string, symbol or decimal. */
extern void amqp_put_bytes(GByteArray *out, AmqpType type, Bytes bytes);

/* A boolean, integer, char or timestamp, or the bits of a float or double. */
extern void amqp_put_integer(GByteArray *out, AmqpType type, int64_t value);

/* A value that was read, other than an array's element, as it came. */
extern void amqp_put_value(GByteArray *out, const AmqpValue *value);

/* Bytes that are already encoded. */
extern void amqp_put_raw(GByteArray *out, Bytes bytes);

/* Describes the value that is put next. */
extern void amqp_put_descriptor(GByteArray *out, uint64_t code);
extern void amqp_put_named_descriptor(GByteArray *out, const char *name);

/* Nothing, if it is absent. */
extern void amqp_put_encoded_descriptor(GByteArray *out, Bytes descriptor);

/* A list, map or binary: open it, put its content, and close it. */
extern size_t amqp_open(GByteArray *out, AmqpType type);
extern void amqp_close(GByteArray *out, size_t opened);

/* Closes a list, after adding nulls until it has this many elements. */
extern void amqp_close_padded(GByteArray *out, size_t opened, uint32_t min_count);

/* Closes a list of fields, after dropping the nulls at its end, as the standard allows. */
extern void amqp_close_trimmed(GByteArray *out, size_t opened);

/* Arrays of longs or timestamps, and of strings or symbols. */
extern void amqp_put_integer_array(GByteArray *out, AmqpType type, const int64_t *values,
								   size_t count);
extern void amqp_put_text_array(GByteArray *out, AmqpType type, const char *const *values,
								size_t count);

#endif
