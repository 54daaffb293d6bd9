/*
 * proof.c
 *		Showing the database a token without giving it away.
 *
 * The server may log any parameter, so a token's signature never goes there.  In
 * its place goes the HMAC of the connection's challenge, keyed with the signature.
 *
 * Nothing that a client sent is passed on unread.  A malformed token may hold a
 * signature or a key in the wrong place.  And a client that sends a proof, as one
 * from the log, must not have it arrive on the connection that it was made for.
 */
#include "base/bytes.h"
#include "db/proof.h"

#define PREFIX "SharedAccessSignature "
#define SHA256_SIZE 32

/* A key is longer than this, so one that is given in place of its name is held back. */
#define MAX_KEY_NAME_LENGTH 50

enum
{
	TOKEN_RESOURCE,
	TOKEN_SIGNATURE,
	TOKEN_EXPIRY,
	TOKEN_KEY_NAME,
	NUM_TOKEN_FIELDS
};

static const char *const field_names[NUM_TOKEN_FIELDS] = {"sr=", "sig=", "se=", "skn="};

/* False unless each field is there once, and no other is. */
static bool
find_fields(char **items, const char **fields)
{
	if (g_strv_length(items) != NUM_TOKEN_FIELDS)
		return false;
	for (int field = 0; field < NUM_TOKEN_FIELDS; field++)
	{
		char **item = items;

		while (*item != NULL && !g_str_has_prefix(*item, field_names[field]))
			item++;
		if (*item == NULL)
			return false;
		fields[field] = *item + strlen(field_names[field]);
	}
	return true;
}

/*
 * A URL with a password has an at sign, and a connection string has semicolons.  No entity's path
 * has either.
 */
static bool
is_safe_to_log(const char *const *fields)
{
	g_autofree char *resource = g_uri_unescape_string(fields[TOKEN_RESOURCE], NULL);
	g_autofree char *key_name = g_uri_unescape_string(fields[TOKEN_KEY_NAME], NULL);

	return resource != NULL && strpbrk(resource, "@;") == NULL && key_name != NULL &&
		   strlen(key_name) <= MAX_KEY_NAME_LENGTH &&
		   strspn(fields[TOKEN_EXPIRY], G_CSET_DIGITS) == strlen(fields[TOKEN_EXPIRY]);
}

static char *
hmac_in_base64(const char *key, const char *text)
{
	g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *) key, strlen(key));
	guint8 digest[SHA256_SIZE];
	gsize size = sizeof(digest);

	g_hmac_update(hmac, (const guchar *) text, -1);
	g_hmac_get_digest(hmac, digest, &size);
	return g_base64_encode(digest, size);
}

char *
proof_of_token(const char *token, const char *challenge)
{
	const char *list = g_str_has_prefix(token, PREFIX) ? token + strlen(PREFIX) : "";
	g_auto(GStrv) items = g_strsplit(list, "&", NUM_TOKEN_FIELDS + 1);
	const char *fields[NUM_TOKEN_FIELDS];
	g_autofree char *signature = NULL;
	g_autofree char *proof = NULL;

	if (find_fields(items, fields) && is_safe_to_log(fields))
		signature = g_uri_unescape_string(fields[TOKEN_SIGNATURE], NULL);
	if (signature == NULL)
		return g_strdup("");
	proof = hmac_in_base64(signature, challenge);
	return g_strconcat(PREFIX "sr=", fields[TOKEN_RESOURCE], "&proof=", proof,
					   "&se=", fields[TOKEN_EXPIRY], "&skn=", fields[TOKEN_KEY_NAME], NULL);
}
