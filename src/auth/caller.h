/*
 * caller.h
 *		Whose rights a call has, and where they apply.
 */
#ifndef SBMSG_AUTH_CALLER_H
#define SBMSG_AUTH_CALLER_H

#include "nodes/pg_list.h"

#include "model/path.h"
#include "storage/access_key.h"

/* An access key, or an authorization rule that was made under one. */
typedef struct Credential
{
	NameData key_name;
	AccessKey key;

	/* A rule has the rights of the key's role only on one queue or topic, and only some of them. */
	bool is_rule;
	EntityId entity;
	char path[MAX_NAME_LENGTH + 1]; /* of that entity */
	int rights;
} Credential;

extern void sbmsg_caller_suspend(void);
extern void sbmsg_caller_act_as(const Credential *credential, const List *scopes);
extern void sbmsg_caller_extend_scope(const char *path, int rights);
extern void sbmsg_caller_resume(void);
extern void sbmsg_caller_forget_tokens(void);

extern Oid sbmsg_caller_role(void);
extern const Credential *sbmsg_caller_credential(void);
extern bool sbmsg_caller_has_token(void);
extern bool sbmsg_caller_scope_covers(const char *path, const char *suffix);
extern bool sbmsg_caller_scope_covers_for(int right, const char *path, const char *suffix);
extern bool sbmsg_caller_scope_reaches_into(const char *path);

#endif
