/*
 * handler.h
 *		The rows of the handler table.
 */
#ifndef SBMSG_STORAGE_HANDLER_H
#define SBMSG_STORAGE_HANDLER_H

#include "model/ids.h"
#include "storage/table.h"

typedef struct HandlerRow
{
	MailboxId mailbox;
	int concurrency;
	Duration timeout; /* zero for the entity's lock duration */
	Oid role;		  /* may have been dropped; InvalidOid if it is not known */
	bool awaits_role; /* the row is from a dump, and its role has yet to be found by name */
	char *role_name;
	char *routine_schema;
	char *routine_name;
	char *routine_owner;
	ItemPointerData tid;
} HandlerRow;

extern bool sbmsg_handler_row_find(Store *store, MailboxId mailbox, HandlerRow *row);
extern List *sbmsg_handler_row_list(Store *store);
extern bool sbmsg_handler_row_may_exist(Store *store, EntityId entity, bool *is_being_changed);

extern bool sbmsg_handler_row_try_share(MailboxId mailbox);
extern void sbmsg_handler_row_lock(MailboxId mailbox);
extern void sbmsg_handler_row_insert(Store *store, const HandlerRow *row);
extern void sbmsg_handler_row_delete(Store *store, const HandlerRow *row);
extern void sbmsg_handler_row_set_role(Store *store, const HandlerRow *row, Oid role);
extern bool sbmsg_handler_row_delete_all(Store *store, EntityId entity);

extern void sbmsg_handler_row_note_restore(void);
extern bool sbmsg_handler_row_restore_is_open(void);

#endif
