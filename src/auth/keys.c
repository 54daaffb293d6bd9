/*
 * keys.c
 *		Making and dropping access keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "auth/caller.h"
#include "auth/crypto.h"
#include "auth/keys.h"
#include "auth/rights.h"
#include "errors.h"
#include "model/path.h"

/*
 * In hex, a key of this size is longer than SHA-256's block.  HMAC begins by hashing such a key, so
 * its digest signs just as it does, and we need store only that.
 */
#define KEY_BYTES 36

/* May the caller see and drop the access keys of this role?  Never under a token. */
bool
sbmsg_keys_may_drop(Oid role)
{
	return !sbmsg_caller_has_token() &&
		   (sbmsg_rights_is_administrator(GetUserId()) || member_can_set_role(GetUserId(), role));
}

/*
 * Stores a new key for a role that the current user must be able to become.  Returns the key, which
 * can never be read again, since only its digest is stored.
 */
char *
sbmsg_keys_create(Store *store, const char *name, Oid role)
{
	AccessKey key = {role};
	uint8 random[KEY_BYTES];
	char *secret;
	bytea *digest;

	sbmsg_path_check_key_name(name);
	if (!member_can_set_role(GetUserId(), role))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to create an access key for role \"%s\"", GetUserNameFromId(role, false)),
				 errhint("You must be able to SET ROLE to it.")));

	sbmsg_crypto_randomize(random, sizeof(random));
	secret = sbmsg_crypto_hex(random, sizeof(random));
	digest = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(secret)));
	memcpy(key.digest, VARDATA_ANY(digest), sizeof(key.digest));

	if (!sbmsg_access_key_insert(store, name, &key))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_ALREADY_EXISTS),
				 errmsg("access key \"%s\" already exists", name),
				 errhint("Choose another name, or drop that key with sb.drop_access_key().")));
	return secret;
}

/* Drops a key, if the caller may.  Its tokens, and the rules that it issued, end at the commit. */
void
sbmsg_keys_drop(Store *store, const char *name, bool if_exists)
{
	AccessKey key;

	sbmsg_path_check_key_name(name);
	while (sbmsg_access_key_find(store, name, &key))
	{
		if (!sbmsg_keys_may_drop(key.role))
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied to drop access key \"%s\"", name),
					 errhint("Members of its role, superusers and the owner of the database can.")));
		if (sbmsg_access_key_delete(store, &key))
			return;
	}
	if (!if_exists)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_NOT_FOUND),
				 errmsg("access key \"%s\" does not exist", name),
				 errhint("The view sb.access_keys lists those that do.")));
}
