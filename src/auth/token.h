/*
 * token.h
 *		Accepting the access tokens that keys and authorization rules sign.
 */
#ifndef SBMSG_AUTH_TOKEN_H
#define SBMSG_AUTH_TOKEN_H

#include "datatype/timestamp.h"

typedef struct AcceptedTokens
{
	char *scope;			/* of the first */
	TimestampTz expires_at; /* the earliest */
} AcceptedTokens;

extern const char *sbmsg_token_renew_challenge(void);
extern void sbmsg_token_forget_challenge(void);
extern AcceptedTokens sbmsg_token_accept(const Datum *tokens, int count);

#endif
