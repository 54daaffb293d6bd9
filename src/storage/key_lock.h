/*
 * key_lock.h
 *		Makes "look for a key, then insert it" one step.
 */
#ifndef SBMSG_STORAGE_KEY_LOCK_H
#define SBMSG_STORAGE_KEY_LOCK_H

#include "storage/table.h"

/* The key of a row that may not exist yet. */
typedef struct RowKey
{
	TableId table;
	int64 number;
	const char *string;
} RowKey;

/*
 * Looks for the key's row, committed or not.  If an open transaction is writing that, it returns
 * the transaction's id.  Otherwise it writes what it came to write, and returns
 * InvalidTransactionId.  It runs under the key's lock, so it must not wait for a transaction.
 */
typedef TransactionId (*KeyedWrite)(Store *store, void *argument);

extern bool sbmsg_key_try_write(Store *store, RowKey key, KeyedWrite write, void *argument);
extern void sbmsg_key_write(Store *store, RowKey key, KeyedWrite write, void *argument);

extern LOCKTAG sbmsg_key_lock(Store *store, RowKey key);
extern void sbmsg_key_unlock(const LOCKTAG *tag);
extern bool sbmsg_key_is_locked(Store *store, RowKey key);

#endif
