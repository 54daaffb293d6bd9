/*
 * bytes.h
 *		A view of memory that somebody else owns.
 */
#ifndef SBMSG_GATEWAY_BYTES_H
#define SBMSG_GATEWAY_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <glib.h>

#define UUID_SIZE 16

/* With data NULL it is absent, which differs from empty. */
typedef struct Bytes
{
	const uint8_t *data;
	size_t size;
} Bytes;

static inline Bytes
bytes_of_array(const GByteArray *array)
{
	return (Bytes){array->len > 0 ? array->data : (const uint8_t *) "", array->len};
}

static inline Bytes
bytes_of_string(const char *string)
{
	return (Bytes){(const uint8_t *) string, string ? strlen(string) : 0};
}

static inline bool
bytes_spell(Bytes bytes, const char *string)
{
	return bytes.data != NULL && bytes.size == strlen(string) &&
		   memcmp(bytes.data, string, bytes.size) == 0;
}

#endif
