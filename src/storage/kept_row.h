/*
 * kept_row.h
 *		A message to and from the columns that finished and published messages both have.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_KEPT_ROW_H
#define SBMSG_STORAGE_KEPT_ROW_H

#include "executor/tuptable.h"

#include "model/message.h"
#include "row_image.h"

extern void sbmsg_kept_row_read(TupleTableSlot *row, int first_column, Message *message);
extern void sbmsg_kept_row_encode(const Message *message, RowImage row, int first_column);

#endif
