/*
 * array.h
 *		One-dimensional array parameters, in PostgreSQL's binary format.
 */
#ifndef SBMSG_GATEWAY_ARRAY_H
#define SBMSG_GATEWAY_ARRAY_H

#include "db/job.h"

/* The oids of built-in types never change. */
typedef enum ElementType
{
	ELEMENT_BYTEA = 17,
	ELEMENT_INT8 = 20,
	ELEMENT_TEXT = 25,
	ELEMENT_TIMESTAMPTZ = 1184,
	ELEMENT_INTERVAL = 1186,
	ELEMENT_UUID = 2950,
	ELEMENT_JSONB = 3802,
} ElementType;

extern GByteArray *array_new(ElementType type);

/* Absent bytes are NULL. */
extern void array_add(GByteArray *array, Bytes element);
extern void array_add_int8(GByteArray *array, int64_t element);
extern unsigned array_length(const GByteArray *array);

/* Adds the array as the job's next parameter, and takes it over. */
extern void job_array(Job *job, GByteArray *array);

#endif
