/*
 * authorization.c
 *		Azure's authorization rules: keys that are good for one queue or topic.
 *
 * A rule is made under a token, and the access key that signed that token is the
 * rule's issuer.  The rule's keys act as the issuer's role, held to the rule's
 * entity and rights.  So they can never do more than the issuer can do at the time,
 * and they end when it does.  Only the issuer's tokens can read them back, and a
 * rule's own tokens cannot make rules, so no key is ever reached through another.
 *
 * Clients choose these keys and expect to read them back, so a digest will not do.
 * Each is kept as a random nonce, and the key XOR a mask: HMACs, under the issuer's
 * digest, of the entity's path, a counter and that nonce.  This form is also the one in which a
 * key is handed to us.  It tells nothing to whoever lacks the issuer's digest, and so
 * may be in the entity's row, in any dump, and in the server's log.
 *
 * The issuer's digest also signs tokens.  What a token signs ends in a newline and
 * digits, and no text that is signed here does, so no mask is ever a signature.
 */
#include "postgres.h"

#include "common/base64.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/varlena.h"

#include "auth/authorization.h"
#include "auth/crypto.h"
#include "errors.h"
#include "model/path.h"
#include "storage/call.h"
#include "storage/grant.h"

#define MAX_RULES 12
#define MAX_FIELD_BYTES 200
#define NONCE_BYTES 16
#define KEY_LENGTH 44
#define RANDOM_KEY_BYTES 32 /* which have that length in base64 */
#define NUM_KEYS 2

typedef struct MaskedKey
{
	uint8 nonce[NONCE_BYTES];
	char text[KEY_LENGTH];
} MaskedKey;

/* The fields of a JSON object; those that it lacks are NULL. */
typedef struct AuthorizationRule
{
	const char *name;
	const char *rights;
	const char *keys[NUM_KEYS]; /* MaskedKeys in hex */
	const char *issuer;
	const char *fingerprint; /* tells the issuer from a later key of its name */
} AuthorizationRule;

static const char *const key_fields[NUM_KEYS] = {"primary_key", "secondary_key"};

SBMSG_NORETURN static void
refuse_rules(const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid authorization rules"),
			 errdetail("%s", detail),
			 errhint("Give an array of at most %d objects, each with its own \"name\" and \"rights\".", MAX_RULES)));
}

static const char *
field_of(JsonbContainer *object, const char *name)
{
	const JsonbValue *value = getKeyJsonValueFromContainer(object, name, (int) strlen(name), NULL);

	if (value == NULL || value->type == jbvNull)
		return NULL;
	if (value->type != jbvString)
		refuse_rules(psprintf("The value of \"%s\" is not a string.", name));
	if (value->val.string.len > MAX_FIELD_BYTES)
		refuse_rules(
			psprintf("The value of \"%s\" is longer than %d bytes.", name, MAX_FIELD_BYTES));
	return pnstrdup(value->val.string.val, value->val.string.len);
}

/* Fills in the rules from an array, which may be NULL, and returns their number. */
static int
parse_rules(Jsonb *array, AuthorizationRule rules[MAX_RULES])
{
	int count = array ? (int) JB_ROOT_COUNT(array) : 0;

	if (array != NULL && (!JB_ROOT_IS_ARRAY(array) || JB_ROOT_IS_SCALAR(array)))
		refuse_rules("They are not an array.");
	if (count > MAX_RULES)
		refuse_rules("There are too many.");
	for (int i = 0; i < count; i++)
	{
		const JsonbValue *element = getIthJsonbValueFromContainer(&array->root, i);
		JsonbContainer *object;

		if (element->type != jbvBinary || !JsonContainerIsObject(element->val.binary.data))
			refuse_rules("One is not an object.");
		object = element->val.binary.data;
		rules[i] = (AuthorizationRule){
			.name = field_of(object, "name"),
			.rights = field_of(object, "rights"),
			.keys = {field_of(object, key_fields[0]), field_of(object, key_fields[1])},
			.issuer = field_of(object, "access_key"),
			.fingerprint = field_of(object, "fingerprint")};
		if (rules[i].name == NULL || rules[i].rights == NULL)
			refuse_rules("One lacks its name or its rights.");
	}
	return count;
}

static void
append_field(StringInfo json, const char *name, const char *value)
{
	if (value == NULL)
		return;
	appendStringInfo(json, ", \"%s\": ", name);
	escape_json(json, value);
}

static Jsonb *
rules_to_jsonb(const AuthorizationRule *rules, int count)
{
	StringInfo json = makeStringInfo();

	appendStringInfoChar(json, '[');
	for (int i = 0; i < count; i++)
	{
		appendStringInfo(json, "%s{\"name\": ", i > 0 ? ", " : "");
		escape_json(json, rules[i].name);
		append_field(json, "rights", rules[i].rights);
		for (int key = 0; key < NUM_KEYS; key++)
			append_field(json, key_fields[key], rules[i].keys[key]);
		append_field(json, "access_key", rules[i].issuer);
		append_field(json, "fingerprint", rules[i].fingerprint);
		appendStringInfoChar(json, '}');
	}
	appendStringInfoChar(json, ']');
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json->data)));
}

static const AuthorizationRule *
rule_named(const AuthorizationRule *rules, int count, const char *name)
{
	for (int i = 0; i < count; i++)
	{
		if (strcmp(rules[i].name, name) == 0)
			return &rules[i];
	}
	return NULL;
}

static int
rights_of(const AuthorizationRule *rule)
{
	List *names;
	ListCell *cell;
	int rights = 0;

	if (!SplitIdentifierString(pstrdup(rule->rights), ',', &names) || names == NIL)
		refuse_rules("The rights of one are not a list of names.");
	foreach(cell, names)
	{
		int right = sbmsg_grant_right_named(lfirst(cell));

		if ((right & (RIGHT_SEND | RIGHT_LISTEN | RIGHT_MANAGE)) == 0)
			refuse_rules("A rule's rights are \"send\", \"listen\" and \"manage\".");
		rights |= right;
	}
	return sbmsg_grant_with_included(rights);
}

static char *
fingerprint_of(const AccessKey *issuer)
{
	uint8 mac[PG_SHA256_DIGEST_LENGTH];

	sbmsg_crypto_hmac(issuer->digest, sizeof(issuer->digest), "fingerprint", mac);
	return sbmsg_crypto_hex(mac, sizeof(mac));
}

/*
 * Finds the access key that issued a stored rule.  Returns false if that has been dropped, which
 * ends the rule.
 */
static bool
find_issuer(const AuthorizationRule *rule, AccessKey *issuer)
{
	Store *store;
	bool found;

	if (rule->issuer == NULL || rule->fingerprint == NULL || rule->keys[0] == NULL ||
		rule->keys[1] == NULL)
		elog(ERROR, "stored authorization rule \"%s\" is incomplete", rule->name);
	store = sbmsg_store_open(AccessShareLock);
	found = sbmsg_access_key_find(store, rule->issuer, issuer);
	sbmsg_store_close(store);
	return found && strcmp(fingerprint_of(issuer), rule->fingerprint) == 0;
}

/* Masks a key or unmasks it, since XOR is its own inverse. */
static void
apply_mask(MaskedKey *key, const AccessKey *issuer, const char *path)
{
	const char *nonce = sbmsg_crypto_hex(key->nonce, NONCE_BYTES);
	uint8 mask[PG_SHA256_DIGEST_LENGTH];

	for (size_t i = 0; i < KEY_LENGTH; i++)
	{
		if (i % sizeof(mask) == 0)
			sbmsg_crypto_hmac(issuer->digest, sizeof(issuer->digest),
							  psprintf("%s mask %zu %s", path, i, nonce), mask);
		key->text[i] = (char) (key->text[i] ^ mask[i % sizeof(mask)]);
	}
}

/* Returns the text of a masked key, which is what signs tokens. */
static char *
unmask_key(const char *masked, const AccessKey *issuer, const char *path)
{
	MaskedKey key;

	if (strlen(masked) != sizeof(key) * 2 ||
		strspn(masked, "0123456789abcdefABCDEF") != sizeof(key) * 2)
		refuse_rules("A key is not in hex, or not as long as the result of sb.new_key_mask().");
	hex_decode(masked, sizeof(key) * 2, (char *) &key);
	apply_mask(&key, issuer, path);
	for (int i = 0; i < KEY_LENGTH; i++)
	{
		if (key.text[i] <= ' ' || key.text[i] > '~')
			refuse_rules(
				"A key is not printable ASCII, or its mask was not made for this entity and access key.");
	}
	return pnstrdup(key.text, KEY_LENGTH);
}

static char *
new_masked_key(const AccessKey *issuer, const char *path)
{
	uint8 random[RANDOM_KEY_BYTES];
	MaskedKey key;

	sbmsg_crypto_randomize(random, sizeof(random));
	sbmsg_crypto_randomize(key.nonce, NONCE_BYTES);
	if (pg_b64_encode((const void *) random, sizeof(random), key.text, KEY_LENGTH) != KEY_LENGTH)
		elog(ERROR, "could not encode key");
	apply_mask(&key, issuer, path);
	return sbmsg_crypto_hex(&key, sizeof(key));
}

/* A rule covers all that is below its entity, which a token for "PATH/$management" does not. */
static bool
scope_covers_whole(const char *path)
{
	return sbmsg_caller_scope_covers(path, "") && sbmsg_caller_scope_covers(path, "/subscriptions");
}

/*
 * Returns the access key under which the caller may issue rules for this path, or raises an error.
 * Call it before unmasking a key that the caller gave: whether that fails tells something about the
 * mask, so only a caller that could be shown the keys anyway may get so far.
 */
static const Credential *
issuing_credential(const char *path)
{
	const Credential *credential = sbmsg_caller_credential();

	if (credential == NULL || credential->is_rule)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to make or change an authorization rule"),
				 errdetail("A rule lasts as long as the access key that it is made under."),
				 errhint("Use a token that is signed with a key from sb.create_access_key().")));
	if (!scope_covers_whole(path))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to make an authorization rule for \"%s\"", path),
				 errdetail("The scope of the access token covers less than the rule would."),
				 errhint("Sign a token for that path.")));
	return credential;
}

/*
 * Returns a new nonce and its mask, for the caller to XOR a key of this entity into.  The caller
 * must have a token under which it could make the rule.
 */
bytea *
sbmsg_authorization_new_mask(const char *path)
{
	MaskedKey zeros = {0};

	sbmsg_crypto_randomize(zeros.nonce, NONCE_BYTES);
	apply_mask(&zeros, &issuing_credential(path)->key, path);
	return (bytea *) cstring_to_text_with_len((const char *) &zeros, sizeof(zeros));
}

/*
 * Clients send back the rules that they read with every update.  Such a rule must keep its
 * issuer, or one that was made with a stolen token would outlive the dropping of that key.
 */
static bool
is_unchanged(const AuthorizationRule *given, const AuthorizationRule *stored, const char *path)
{
	AccessKey issuer;

	if (stored == NULL || !find_issuer(stored, &issuer) || rights_of(given) != rights_of(stored))
		return false;
	for (int key = 0; key < NUM_KEYS; key++)
	{
		char *text = given->keys[key]
						 ? unmask_key(given->keys[key], &issuing_credential(path)->key, path)
						 : NULL;

		if (text != NULL && strcmp(text, unmask_key(stored->keys[key], &issuer, path)) != 0)
			return false;
	}
	return true;
}

/* Makes the caller's access key the rule's issuer, and generates the keys that were left out. */
static void
issue_rule(AuthorizationRule *rule, const char *path)
{
	const Credential *credential = issuing_credential(path);

	rule->issuer = NameStr(credential->key_name);
	rule->fingerprint = fingerprint_of(&credential->key);
	for (int key = 0; key < NUM_KEYS; key++)
	{
		if (rule->keys[key] == NULL)
			rule->keys[key] = new_masked_key(&credential->key, path);
		(void) unmask_key(rule->keys[key], &credential->key, path);
	}
}

/*
 * Gives a copy of an entity's row exactly these rules, or refuses them.  The caller must have
 * checked the right Manage, and goes on to store the row.
 */
void
sbmsg_authorization_replace(EntityRow *row, Jsonb *given)
{
	AuthorizationRule stored[MAX_RULES];
	AuthorizationRule rules[MAX_RULES];
	int stored_count = parse_rules(row->authorization_rules, stored);
	int count = parse_rules(given, rules);

	if (count > 0 && row->kind == KIND_SUBSCRIPTION)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("subscription \"%s\" cannot have authorization rules", row->path),
				 errhint("Those of its topic cover it.")));
	for (int i = 0; i < count; i++)
	{
		const AuthorizationRule *former = rule_named(stored, stored_count, rules[i].name);

		sbmsg_path_check_key_name(rules[i].name);
		(void) rights_of(&rules[i]);
		if (rule_named(rules, i, rules[i].name) != NULL)
			refuse_rules("Two have the same name.");
		if (is_unchanged(&rules[i], former, row->path))
			rules[i] = *former;
		else
			issue_rule(&rules[i], row->path);
	}
	row->authorization_rules = count > 0 ? rules_to_jsonb(rules, count) : NULL;
}

/*
 * Returns an array of the rules that are in force, for a caller that may list the entity.  It is
 * shown the keys of those that its own access key issued, unless its token is good only for
 * listing.
 */
Jsonb *
sbmsg_authorization_show(const EntityRow *row)
{
	const Credential *credential = sbmsg_caller_credential();
	AuthorizationRule rules[MAX_RULES];
	int count = parse_rules(row->authorization_rules, rules);
	int shown = 0;

	for (int i = 0; i < count; i++)
	{
		AuthorizationRule rule = rules[i];
		AccessKey issuer;
		bool shows_keys;

		if (!find_issuer(&rule, &issuer))
			continue;
		shows_keys = credential != NULL && !credential->is_rule && scope_covers_whole(row->path) &&
					 strcmp(fingerprint_of(&credential->key), fingerprint_of(&issuer)) == 0;
		for (int key = 0; key < NUM_KEYS; key++)
			rule.keys[key] = shows_keys ? unmask_key(rule.keys[key], &issuer, row->path) : NULL;
		rule.fingerprint = NULL;
		rules[shown++] = rule;
	}
	return rules_to_jsonb(rules, shown);
}

static bool
find_signer_in(const EntityRow *row, const Signature *signature, const char *challenge,
			   Credential *credential, SigningKey *key)
{
	AuthorizationRule rules[MAX_RULES];
	int count = parse_rules(row->authorization_rules, rules);
	const AuthorizationRule *rule = rule_named(rules, count, signature->key_name);
	AccessKey issuer;

	if (rule == NULL || !find_issuer(rule, &issuer))
		return false;
	for (int i = 0; i < NUM_KEYS; i++)
	{
		*key = (SigningKey){unmask_key(rule->keys[i], &issuer, row->path), KEY_LENGTH};
		if (sbmsg_signature_matches(signature, key, challenge))
		{
			*credential =
				(Credential){.is_rule = true, .entity = row->id, .rights = rights_of(rule)};
			credential->key.role = issuer.role;
			strlcpy(credential->path, row->path, sizeof(credential->path));
			return true;
		}
	}
	return false;
}

/*
 * Looks for a rule that signed a token, on the entity at the token's scope and on those above
 * it.  If there is one, fills in what it allows and the key that signed, and returns true.
 */
bool
sbmsg_authorization_find_signer(const Signature *signature, const char *scope,
								const char *challenge, Credential *credential, SigningKey *key)
{
	Store *store = sbmsg_call_begin(AccessShareLock);
	bool found = false;

	for (size_t length = Min(strlen(scope), MAX_NAME_LENGTH); length > 0 && !found; length--)
	{
		EntityRow row;

		if ((scope[length] == '\0' || scope[length] == '/') &&
			sbmsg_entity_row_by_path(store, pnstrdup(scope, length), &row))
			found = find_signer_in(&row, signature, challenge, credential, key);
	}
	sbmsg_call_end(store);
	return found;
}
