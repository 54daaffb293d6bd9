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

extern bool sbmsg_keys_may_drop(Oid role);
extern char *sbmsg_keys_create(Store *store, const char *name, Oid role);
extern void sbmsg_keys_drop(Store *store, const char *name, bool if_exists);
extern const char *sbmsg_token_renew_challenge(void);
extern void sbmsg_token_forget_challenge(void);
extern AcceptedTokens sbmsg_token_accept(const Datum *tokens, int count);

#endif
