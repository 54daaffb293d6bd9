/*
 * message_row.h
 *		A message to and from the columns of its row.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_MESSAGE_ROW_H
#define SBMSG_STORAGE_MESSAGE_ROW_H

#include "executor/tuptable.h"

#include "model/message.h"
#include "row_image.h"

extern void sbmsg_message_row_read(TupleTableSlot *row, Message *message);
extern void sbmsg_message_row_encode(const Message *message, RowImage row);

#endif
