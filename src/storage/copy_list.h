/*
 * copy_list.h
 *		The keys of the copies that a shared body was stored with.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_COPY_LIST_H
#define SBMSG_STORAGE_COPY_LIST_H

#include "model/message.h"

extern bytea *sbmsg_copy_list_encode(int64 body_id, const MessageKey *keys, int count);
extern MessageKey *sbmsg_copy_list_decode(int64 body_id, const bytea *list, int *count);

#endif
