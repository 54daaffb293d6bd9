/*
 * call.h
 *		The bracket around each piece of work on the tables.
 */
#ifndef SBMSG_STORAGE_CALL_H
#define SBMSG_STORAGE_CALL_H

#include "storage/table.h"

/* The setting sbmsg.durable_leases. */
extern bool sbmsg_durable_leases;

extern void sbmsg_call_init(void);
extern Store *sbmsg_call_begin(LOCKMODE lock_mode);
extern void sbmsg_call_end(Store *store);

#endif
