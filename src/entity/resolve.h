/*
 * resolve.h
 *		Finds the entity that a path or token leads to, if the caller may use it.
 */
#ifndef SBMSG_ENTITY_RESOLVE_H
#define SBMSG_ENTITY_RESOLVE_H

#include "message/lease.h"
#include "model/path.h"
#include "storage/grant.h"

extern void sbmsg_resolve_require_in_scope(const char *path);
extern Address sbmsg_resolve_path(Store *store, const char *given);
extern void sbmsg_resolve_require_right(Right right, Address address);
extern const Entity *sbmsg_resolve_destination(Store *store, const char *given, Right needed);
extern Address sbmsg_resolve_source(Store *store, const char *given);
extern Address sbmsg_resolve_to_peek(Store *store, const char *given);
extern void sbmsg_resolve_check_receive_enabled(const Entity *entity);
extern const Entity *sbmsg_resolve_token(Store *store, LockToken token, const char *action);

#endif
