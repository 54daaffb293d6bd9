/*
 * keys.h
 *		Making and dropping access keys, and accepting the tokens that they sign.
 */
#ifndef SBMSG_AUTH_KEYS_H
#define SBMSG_AUTH_KEYS_H

#include "storage/table.h"

typedef struct AcceptedTokens
{
	char *scope;			/* of the first */
	TimestampTz expires_at; /* the earliest */
} AcceptedTokens;

extern bool sbmsg_may_drop_keys_of(Oid role);
extern char *sbmsg_key_create(Store *store, const char *name, Oid role);
extern void sbmsg_key_drop(Store *store, const char *name, bool if_exists);
extern const char *sbmsg_challenge_renew(void);
extern void sbmsg_challenge_forget(void);
extern AcceptedTokens sbmsg_tokens_accept(const Datum *tokens, int count);

#endif
