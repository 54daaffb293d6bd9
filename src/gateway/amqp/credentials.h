/*
 * credentials.h
 *		The tokens that a connection has shown.
 *
 * Only the database can judge a token, and it does so again for every job.
 * This merely picks the one to send.
 */
#ifndef SBMSG_GATEWAY_CREDENTIALS_H
#define SBMSG_GATEWAY_CREDENTIALS_H

#include "base/failure.h"

typedef struct Credentials Credentials;

extern Credentials *credentials_new(void);
extern void credentials_free(Credentials *credentials);

/* Signs tokens with this key from now on, so that the key itself never travels further. */
extern void credentials_set_key(Credentials *credentials, const char *name, const char *key);

/* Replaces any token of the same scope.  The expiry is in Unix milliseconds. */
extern bool credentials_add_token(Credentials *credentials, const char *scope, const char *text,
								  int64_t expires_at, Failure *failure);

/*
 * The live token of the narrowest scope that covers the path, or NULL.  Good until the next call.
 */
extern const char *credentials_find(Credentials *credentials, const char *path);

/* Returns the milliseconds until the next token expires, or -1 if none is left. */
extern int64_t credentials_drop_expired(Credentials *credentials, bool *has_dropped);

extern bool scope_covers(const char *scope, const char *path);

#endif
