/*
 * caller.h
 *		Whose rights a call has, and where they apply.
 */
#ifndef SBMSG_CALLER_H
#define SBMSG_CALLER_H

#include "nodes/pg_list.h"

extern void sbmsg_caller_suspend(void);
extern void sbmsg_caller_act_as(Oid role, const List *scopes);
extern void sbmsg_caller_resume(void);

extern Oid sbmsg_caller_role(void);
extern bool sbmsg_caller_has_token(void);
extern bool sbmsg_scope_covers(const char *path, const char *suffix);
extern bool sbmsg_scope_reaches_into(const char *path);

#endif
