/*
 * grant.h
 *		The rows of the grant table.
 */
#ifndef SBMSG_STORAGE_GRANT_H
#define SBMSG_STORAGE_GRANT_H

#include "model/settings.h"
#include "schedule/task.h"
#include "storage/table.h"

typedef enum Right
{
	RIGHT_SEND = 1 << 0,
	RIGHT_LISTEN = 1 << 1,
	RIGHT_MANAGE = 1 << 2,
	RIGHT_CREATE = 1 << 3,
	RIGHT_PEEK = 1 << 4
} Right;

#define ALL_RIGHTS (RIGHT_SEND | RIGHT_LISTEN | RIGHT_MANAGE | RIGHT_CREATE | RIGHT_PEEK)

/* A scope is an entity's id, or one of these. */
#define NAMESPACE_SCOPE 0
#define ANY_SCOPE (-1)

/* Adds to a mask the rights that are included in those it has. */
static inline int
sbmsg_grant_with_included(int rights)
{
	if (rights & RIGHT_MANAGE)
		rights |= RIGHT_SEND | RIGHT_LISTEN;
	return rights & RIGHT_LISTEN ? rights | RIGHT_PEEK : rights;
}

extern const char *sbmsg_grant_right_name(Right right);
extern int sbmsg_grant_right_named(const char *name);

extern bool sbmsg_grant_role_exists(Oid role, Snapshot snapshot);

extern int sbmsg_grant_rights_held(Store *store, EntityId scope, Oid role);
extern void sbmsg_grant_insert(Store *store, EntityId scope, Oid role, int rights);
extern void sbmsg_grant_delete(Store *store, EntityId scope, Oid role, int rights);
extern List *sbmsg_grant_list_roles(Store *store, EntityId scope, Right right);
extern Oid sbmsg_grant_find_setter(Store *store, EntityId source, SettingId setting);
extern void sbmsg_grant_replace_setter(Store *store, EntityId source, SettingId setting, Oid role);
extern bool sbmsg_grant_delete_all(Store *store, EntityId scope);
extern TaskResult sbmsg_grant_delete_orphans(Store *store, EntityId *position, int *budget);

#endif
