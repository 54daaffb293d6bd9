/*
 * row.h
 *		Reading the columns of a result in binary format.
 *
 * What these return lives as long as the result.
 */
#ifndef SBMSG_GATEWAY_ROW_H
#define SBMSG_GATEWAY_ROW_H

#include <libpq-fe.h>

#include "base/bytes.h"

/* The server counts time from the year 2000. */
#define POSTGRES_EPOCH_MILLISECONDS INT64_C(946684800000)

typedef struct Row
{
	const PGresult *result;
	int number;
} Row;

extern bool row_is_null(Row row, int column);

/* For SQL's NULL, these give NULL, absent bytes, 0 or false. */
extern const char *row_text(Row row, int column); /* text, json */
extern const char *row_jsonb(Row row, int column);
extern Bytes row_bytes(Row row, int column); /* bytea, uuid, text */
extern int64_t row_int(Row row, int column); /* of any width */
extern bool row_bool(Row row, int column);
extern int64_t row_time(Row row, int column); /* timestamptz, as Unix milliseconds */

#endif
