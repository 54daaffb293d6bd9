/*
 * layout.h
 *		What a backend remembers of a table, to write rows with little set-up.
 */
#ifndef SBMSG_STORAGE_LAYOUT_H
#define SBMSG_STORAGE_LAYOUT_H

#include "access/htup.h"
#include "utils/relcache.h"

#include "storage/catalog.h"

#define MAX_PLAIN_INDEXES 8
#define MAX_PLAIN_COLUMNS 4

/* A B-tree on bare columns, of all rows or of those where one column is set. */
typedef struct PlainIndex
{
	Oid oid;
	bool is_unique;
	int column_count;
	int columns[MAX_PLAIN_COLUMNS]; /* these count from zero */
	int required_column;			/* or -1 */
} PlainIndex;

typedef struct Indexing
{
	bool is_plain; /* otherwise it takes the executor, and the rest is unset */
	int count;
	PlainIndex indexes[MAX_PLAIN_INDEXES];
} Indexing;

/* The table must be locked for writing. */
extern Indexing sbmsg_layout_indexing(TableId id, Relation table);
extern HeapTuple sbmsg_layout_form_row(TableId id, Relation table, const Datum *values, const bool *nulls);

#endif
