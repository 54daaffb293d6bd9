/*
 * writer.h
 *		Forms the rows of one table, and makes their index entries.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_WRITER_H
#define SBMSG_STORAGE_WRITER_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "row_image.h"
#include "storage/table_id.h"

#define MAX_ROWS_AT_ONCE 32

typedef struct Writer Writer;

extern Writer *sbmsg_writer_open(TableId id, Relation table, MemoryContext context);
extern TupleTableSlot *sbmsg_writer_form_row(Writer *writer, int position, RowImage image);
extern void sbmsg_writer_index_row(Writer *writer, TupleTableSlot *row, RowImage image,
								   bool only_summarizing);
extern void sbmsg_writer_close(Writer *writer);

#endif
