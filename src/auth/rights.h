/*
 * rights.h
 *		Who may do what.
 */
#ifndef SBMSG_AUTH_RIGHTS_H
#define SBMSG_AUTH_RIGHTS_H

#include "storage/entity.h"
#include "storage/grant.h"

extern void sbmsg_rights_init(void);
extern uint64 sbmsg_rights_version(void);
extern bool sbmsg_rights_is_administrator(Oid role);

/* Where one of these takes an Entity, NULL stands for the namespace, unless it needs a path. */
extern int sbmsg_rights_by_id(Oid role, EntityId id, EntityId root);
extern bool sbmsg_rights_role_holds(Oid role, Right right, const Entity *entity);

extern bool sbmsg_rights_credential_allows(Right right, const Entity *entity);
extern bool sbmsg_rights_may_look_up(const char *path);
extern bool sbmsg_rights_caller_holds(Right right, const Entity *entity, const char *suffix);
extern bool sbmsg_rights_caller_holds_in_part(Right right, const Entity *entity);
extern bool sbmsg_rights_may_list(Right right, const Entity *entity);
extern bool sbmsg_rights_may_monitor(const Entity *entity);

extern void sbmsg_rights_require_at(Right right, const Entity *entity, const char *path,
									const char *suffix);
extern void sbmsg_rights_require(Right right, const Entity *entity);
extern void sbmsg_rights_require_granted(Right right, const Entity *entity);
extern void sbmsg_rights_require_on_row(Right right, const EntityRow *row);
extern void sbmsg_rights_require_some(void);
extern void sbmsg_rights_prevent_under_token(const char *action);

#endif
