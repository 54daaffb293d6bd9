/*
 * access_key.h
 *		The rows of the access key table.
 */
#ifndef SBMSG_STORAGE_ACCESS_KEY_H
#define SBMSG_STORAGE_ACCESS_KEY_H

#include "common/sha2.h"

#include "schedule/task.h"
#include "storage/table.h"

typedef struct AccessKey
{
	Oid role;
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	ItemPointerData tid;
} AccessKey;

/* Where sbmsg_access_key_tidy() resumes; see schedule/task.h. */
typedef struct AccessKeyPosition
{
	char after[64]; /* the last key that it has checked; a name has at most 50 bytes */
} AccessKeyPosition;

extern bool sbmsg_access_key_find(Store *store, const char *name, AccessKey *key);
extern bool sbmsg_access_key_insert(Store *store, const char *name, const AccessKey *key);
extern bool sbmsg_access_key_delete(Store *store, const AccessKey *key);
extern TaskResult sbmsg_access_key_tidy(Store *store, AccessKeyPosition *position, int *budget);

#endif
