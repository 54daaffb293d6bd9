/*
 * authorization.h
 *		Azure's authorization rules: keys that are good for one queue or topic.
 */
#ifndef SBMSG_AUTH_AUTHORIZATION_H
#define SBMSG_AUTH_AUTHORIZATION_H

#include "auth/caller.h"
#include "auth/signature.h"
#include "storage/entity.h"

extern bytea *sbmsg_authorization_new_mask(const char *path);
extern void sbmsg_authorization_replace(EntityRow *row, Jsonb *given);
extern Jsonb *sbmsg_authorization_show(const EntityRow *row);
extern bool sbmsg_authorization_find_signer(const Signature *signature, const char *scope,
											const char *challenge, Credential *credential,
											SigningKey *key);

#endif
