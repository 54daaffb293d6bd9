/*
 * token.c
 *		Accepting the access tokens that keys and authorization rules sign.
 *
 * The gateway presents a token in every transaction.  So a backend remembers the keys that it has
 * looked for, until a key, an entity or a role changes.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "auth/authorization.h"
#include "auth/crypto.h"
#include "auth/resource.h"
#include "auth/rights.h"
#include "auth/token.h"
#include "model/path.h"
#include "storage/cache.h"
#include "storage/call.h"

#define CHALLENGE_BYTES 32

#define MAX_REMEMBERED_KEYS 10000

typedef struct RememberedKey
{
	char name[MAX_SHORT_NAME_LENGTH + 1];
	bool exists;
	AccessKey key;
} RememberedKey;

static HTAB *remembered;
static uint64 remembered_at;

/* What proofs on this connection are made from; empty until it is asked for. */
static char challenge[CHALLENGE_BYTES * 2 + 1];

/* Returns what is known of the key of that name.  The result is good until the next call. */
static const RememberedKey *
look_up_key(const char *name)
{
	RememberedKey found = {0};
	RememberedKey *entry;
	Store *store;

	if (remembered == NULL || remembered_at != sbmsg_rights_version() ||
		hash_get_num_entries(remembered) >= MAX_REMEMBERED_KEYS)
	{
		HASHCTL options = {.keysize = sizeof(found.name), .entrysize = sizeof(RememberedKey)};

		hash_destroy(remembered);
		remembered = NULL;
		remembered = hash_create("sbmsg access keys", 16, &options, HASH_ELEM | HASH_STRINGS);
		remembered_at = sbmsg_rights_version();
	}
	entry = hash_search(remembered, name, HASH_FIND, NULL);
	if (entry != NULL)
		return entry;

	/*
	 * Reading the table may bring invalidations.  Those change the version, so an answer that they
	 * make stale is discarded at its next use.
	 */
	store = sbmsg_call_begin(AccessShareLock);
	found.exists = sbmsg_access_key_find(store, name, &found.key);
	sbmsg_call_end(store);
	entry = hash_search(remembered, name, HASH_ENTER, NULL);
	entry->exists = found.exists;
	entry->key = found.key;
	return entry;
}

/*
 * Makes and returns this connection's challenge.  Proofs that were made from the last one are
 * refused from then on.
 */
const char *
sbmsg_token_renew_challenge(void)
{
	uint8 random[CHALLENGE_BYTES];

	sbmsg_crypto_randomize(random, sizeof(random));
	strlcpy(challenge, sbmsg_crypto_hex(random, sizeof(random)), sizeof(challenge));
	return challenge;
}

/*
 * Leaves the connection with no challenge.  A pooler gives it to another client next, who must not
 * be able to use a proof of the last one's.
 */
void
sbmsg_token_forget_challenge(void)
{
	challenge[0] = '\0';
}

/* Errors are logged, and a token is a secret, so neither text may quote it. */
SBMSG_NORETURN static void
refuse_with_hint(const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
			 errmsg("invalid access token"),
			 errdetail("%s", detail),
			 errhint("%s", hint)));
}

SBMSG_NORETURN static void
refuse_token(const char *detail)
{
	refuse_with_hint(detail, "Sign a new one, with a key from sb.create_access_key().");
}

static Signature
parse_token(Datum token)
{
	Signature signature;

	if (toast_raw_datum_size(token) > VARHDRSZ + MAX_SIGNATURE_LENGTH)
		refuse_token("It is too long.");
	if (!sbmsg_signature_parse(TextDatumGetCString(token), &signature) ||
		strlen(signature.key_name) > MAX_SHORT_NAME_LENGTH)
		refuse_token("It is not a well-formed shared access signature.");
	return signature;
}

static void
check_has_challenge(const Signature *signature)
{
	if (signature->is_proof && challenge[0] == '\0')
		refuse_with_hint("It has a proof, but this connection has no challenge.",
						 "Call sb.new_token_challenge(), and make the proof from its result.");
}

SBMSG_NORETURN static void
refuse_unsigned(const Signature *signature)
{
	const char *mismatch = "Its key does not exist, or did not sign it.";

	if (signature->is_proof)
		refuse_with_hint(
			mismatch,
			"Check the key, and that the proof is made from this connection's last challenge.");
	refuse_token(mismatch);
}

/*
 * Finds the access key that signed a token, or else the authorization rule, or raises an error.
 * The result may point into *credential.
 */
static SigningKey
find_signer(const Signature *signature, const char *scope, Credential *credential)
{
	const RememberedKey *entry = look_up_key(signature->key_name);
	SigningKey key = {credential->key.digest, sizeof(credential->key.digest)};

	check_has_challenge(signature);
	*credential = (Credential){.key = entry->key};
	namestrcpy(&credential->key_name, signature->key_name);

	/*
	 * The signature is checked even for an unknown key, or the time taken would tell which keys
	 * exist.
	 */
	if (!(sbmsg_signature_matches(signature, &key, challenge) && entry->exists) &&
		!sbmsg_authorization_find_signer(signature, scope, challenge, credential, &key))
		refuse_unsigned(signature);
	return key;
}

static Resource
parse_resource(const Signature *signature, const char *known_host)
{
	Resource resource;
	const char *problem = sbmsg_resource_parse(signature->resource, known_host, &resource);

	if (problem != NULL)
		refuse_with_hint(problem, "Sign a URL such as \"sb://host/orders\".");
	return resource;
}

static bool
names_entity(const char *path)
{
	Store *store = sbmsg_call_begin(AccessShareLock);
	bool exists = sbmsg_cache_entity_by_path(store, path) != NULL;

	sbmsg_call_end(store);
	return exists;
}

/*
 * For the destination of a forward, the JavaScript SDK signs its bare host, which could
 * as well be an entity's name.  Its first token says, under the same key, what the host
 * is.  But if there is an entity of that name, the token may have been meant for it alone.
 */
static const char *
unambiguous_host(const char *host)
{
	return host == NULL || names_entity(host) ? NULL : host;
}

/*
 * Has the caller, who must be suspended, act under one or more tokens of one key, in all their
 * scopes that the key is good for.  Raises an error unless all are valid.  The caller must have
 * accepted invalidations, or a key that was just dropped might still be remembered.
 */
AcceptedTokens
sbmsg_token_accept(const Datum *tokens, int count)
{
	Signature first = parse_token(tokens[0]);
	Resource first_resource = parse_resource(&first, NULL);
	AcceptedTokens accepted = {first_resource.scope, first.expires_at};
	Credential credential;
	SigningKey key = find_signer(&first, first_resource.scope, &credential);
	List *scopes = list_make1(first_resource.scope);
	const char *known_host = count > 1 ? unambiguous_host(first_resource.host) : NULL;
	bool is_for_messages;

	Assert(count > 0);
	for (int i = 1; i < count; i++)
	{
		Signature further = parse_token(tokens[i]);
		char *scope;

		if (strcmp(further.key_name, first.key_name) != 0)
			refuse_token("The tokens are not all of one key.");
		check_has_challenge(&further);
		if (!sbmsg_signature_matches(&further, &key, challenge))
			refuse_unsigned(&further);
		accepted.expires_at = Min(accepted.expires_at, further.expires_at);
		scope = parse_resource(&further, known_host).scope;

		/* A rule's key can sign for any path, but is good only at and below its entity's. */
		if (!credential.is_rule || sbmsg_path_contains(credential.path, scope))
			scopes = lappend(scopes, scope);
	}
	if (accepted.expires_at <= sbmsg_now())
		refuse_token("It has expired.");

	/* If an entity has the whole path as its name, the token may have been meant for it alone. */
	is_for_messages = first_resource.messages_of != NULL && !names_entity(first_resource.scope);
	sbmsg_caller_act_as(&credential, scopes);
	if (is_for_messages)
		sbmsg_caller_extend_scope(first_resource.messages_of,
								  RIGHT_LISTEN | RIGHT_PEEK |
									  (first_resource.covers_sending ? RIGHT_SEND : 0));
	return accepted;
}
