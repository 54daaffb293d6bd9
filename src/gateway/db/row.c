/*
 * row.c
 *		Reading the columns of a result in binary format.
 */
#include "db/row.h"

bool
row_is_null(Row row, int column)
{
	return PQgetisnull(row.result, row.number, column);
}

const char *
row_text(Row row, int column)
{
	return row_is_null(row, column) ? NULL : PQgetvalue(row.result, row.number, column);
}

const char *
row_jsonb(Row row, int column)
{
	const char *value = row_text(row, column);

	/* A version number comes first. */
	return value ? value + 1 : NULL;
}

Bytes
row_bytes(Row row, int column)
{
	return (Bytes){(const uint8_t *) row_text(row, column),
				   PQgetlength(row.result, row.number, column)};
}

int64_t
row_int(Row row, int column)
{
	Bytes bytes = row_bytes(row, column);
	uint64_t value;

	if (bytes.data == NULL)
		return 0;
	value = bytes.data[0] & 0x80 ? UINT64_MAX : 0;
	for (size_t i = 0; i < bytes.size; i++)
		value = value << 8 | bytes.data[i];
	return (int64_t) value;
}

bool
row_bool(Row row, int column)
{
	return row_int(row, column) != 0;
}

int64_t
row_time(Row row, int column)
{
	int64_t microseconds = row_int(row, column);

	if (row_is_null(row, column))
		return 0;
	return microseconds / 1000 - (microseconds % 1000 < 0) + POSTGRES_EPOCH_MILLISECONDS;
}
