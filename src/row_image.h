/*
 * row_image.h
 *		Fills in the values and null flags of a row.
 */
#ifndef SBMSG_ROW_IMAGE_H
#define SBMSG_ROW_IMAGE_H

#include "clock.h"

typedef struct RowImage
{
	Datum *values;
	bool *nulls;
} RowImage;

static inline void
sbmsg_row_set(RowImage row, int column, Datum value, bool present)
{
	row.values[column] = value;
	row.nulls[column] = !present;
}

static inline void
sbmsg_row_set_time(RowImage row, int column, TimestampTz time)
{
	sbmsg_row_set(row, column, TimestampTzGetDatum(time), time != NEVER);
}

static inline void
sbmsg_row_set_pointer(RowImage row, int column, const void *pointer)
{
	sbmsg_row_set(row, column, PointerGetDatum(pointer), pointer != NULL);
}

/* Returns a bigint or timestamptz column. */
static inline int64
sbmsg_row_number_or(RowImage row, int column, int64 if_null)
{
	return row.nulls[column] ? if_null : DatumGetInt64(row.values[column]);
}

/* Returns a column of a type that is passed by reference, or NULL. */
static inline void *
sbmsg_row_pointer(RowImage row, int column)
{
	return row.nulls[column] ? NULL : DatumGetPointer(row.values[column]);
}

#endif
