/*
 * array.c
 *		One-dimensional array parameters, in PostgreSQL's binary format.
 */
#include "db/array.h"
#include "db/query.h"

/* In network byte order. */
typedef struct ArrayHeader
{
	uint32_t dimensions;
	uint32_t has_nulls; /* the server finds that out for itself */
	uint32_t element_type;
	uint32_t length;
	uint32_t lower_bound;
} ArrayHeader;

GByteArray *
array_new(ElementType type)
{
	ArrayHeader header = {g_htonl(1), 0, g_htonl(type), 0, g_htonl(1)};

	return g_byte_array_append(g_byte_array_new(), (const uint8_t *) &header, sizeof(header));
}

unsigned
array_length(const GByteArray *array)
{
	return g_ntohl(((const ArrayHeader *) array->data)->length);
}

void
array_add(GByteArray *array, Bytes element)
{
	uint32_t size = g_htonl(element.data ? (uint32_t) element.size : UINT32_MAX);

	((ArrayHeader *) array->data)->length = g_htonl(array_length(array) + 1);
	g_byte_array_append(array, (const uint8_t *) &size, sizeof(size));
	g_byte_array_append(array, element.data, element.size);
}

void
array_add_int8(GByteArray *array, int64_t element)
{
	int64_t big_endian = GINT64_TO_BE(element);

	array_add(array, (Bytes){(const uint8_t *) &big_endian, sizeof(big_endian)});
}

void
job_array(Job *job, GByteArray *array)
{
	size_t size = array->len;

	job_take_binary(job, g_byte_array_free(array, false), size);
}
