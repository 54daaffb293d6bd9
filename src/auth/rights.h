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
extern bool sbmsg_is_administrator(Oid role);

/* An entity of NULL is the namespace. */
extern int sbmsg_rights_by_id(Oid role, EntityId id, EntityId root);
extern bool sbmsg_holds_right(Oid role, Right right, const Entity *entity);

extern bool sbmsg_credential_allows(Right right, const Entity *entity);
extern bool sbmsg_caller_holds(Right right, const Entity *entity, const char *suffix);
extern bool sbmsg_caller_holds_in_part(Right right, const Entity *entity);
extern bool sbmsg_may_list(const Entity *entity);
extern bool sbmsg_may_monitor(const Entity *entity);

extern void sbmsg_require_right_for(Right right, const Entity *entity, const char *path, const char *suffix);
extern void sbmsg_require_right(Right right, const Entity *entity);
extern void sbmsg_require_granted_right(Right right, const Entity *entity);
extern void sbmsg_require_right_on_row(Right right, const EntityRow *row);
extern void sbmsg_require_some_right(void);
extern void sbmsg_prevent_under_token(const char *action);

#endif
