/*
 * access_key.h
 *		The rows of the access key table.
 */
#ifndef SBMSG_STORAGE_ACCESS_KEY_H
#define SBMSG_STORAGE_ACCESS_KEY_H

#include "common/sha2.h"

#include "storage/table.h"

typedef struct AccessKey
{
	Oid role;
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	ItemPointerData tid;
} AccessKey;

extern bool sbmsg_access_key_find(Store *store, const char *name, AccessKey *key);
extern bool sbmsg_access_key_insert(Store *store, const char *name, const AccessKey *key);
extern bool sbmsg_access_key_delete(Store *store, const AccessKey *key);
extern void sbmsg_access_key_tidy(Store *store);

#endif
