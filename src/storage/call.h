/*
 * call.h
 *		The bracket around each piece of work on the tables.
 */
#ifndef SBMSG_STORAGE_CALL_H
#define SBMSG_STORAGE_CALL_H

#include "storage/table.h"

extern void sbmsg_call_init(void);
extern Store *sbmsg_call_begin(LOCKMODE lock_mode);
extern void sbmsg_call_end(Store *store);

#endif
