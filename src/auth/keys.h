/*
 * keys.h
 *		Making and dropping access keys.
 */
#ifndef SBMSG_AUTH_KEYS_H
#define SBMSG_AUTH_KEYS_H

#include "storage/table.h"

extern bool sbmsg_keys_may_drop(Oid role);
extern char *sbmsg_keys_create(Store *store, const char *name, Oid role);
extern void sbmsg_keys_drop(Store *store, const char *name, bool if_exists);

#endif
