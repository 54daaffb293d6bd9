/*
 * signature.c
 *		Reading and checking shared access signatures.
 *
 * One reads "SharedAccessSignature sr=URL&sig=MAC&se=SECONDS&skn=NAME", with the
 * fields in any order and percent-encoded.  The MAC is the HMAC-SHA256 of "sr" as
 * it is written, a newline and "se".
 *
 * Whoever sees the MAC has the token, and the server may log any parameter.  So
 * "proof=" may stand in place of "sig=".  A proof is the HMAC-SHA256 of this
 * connection's challenge, keyed with the MAC in base64.  The MAC cannot be worked
 * out from it, and no other connection has that challenge.
 */
#include "postgres.h"

#include "common/base64.h"
#include "common/sha2.h"
#include "utils/timestamp.h"

#include "auth/crypto.h"
#include "auth/resource.h"
#include "auth/signature.h"

#define PREFIX "SharedAccessSignature "
#define MAC_BASE64_LENGTH 44

/* The end of the year 9999.  Any later time counts as this. */
#define LATEST_EXPIRY INT64CONST(253402300799)

enum
{
	FIELD_RESOURCE,
	FIELD_MAC,
	FIELD_PROOF,
	FIELD_EXPIRY,
	FIELD_KEY_NAME,
	NUM_SIGNATURE_FIELDS
};

static const char *const field_names[NUM_SIGNATURE_FIELDS] = {
	"sr=", "sig=", "proof=", "se=", "skn="};

/*
 * Returns false unless there are a MAC or a proof and the other fields, each once and with a value.
 */
static bool
split_fields(char *list, char **fields)
{
	for (int count = 0; count < NUM_SIGNATURE_FIELDS - 1; count++)
	{
		char *item = list;
		int field = 0;

		if (item == NULL)
			return false;
		list = strchr(item, '&');
		if (list != NULL)
			*list++ = '\0';
		while (field < NUM_SIGNATURE_FIELDS &&
			   strncmp(item, field_names[field], strlen(field_names[field])) != 0)
			field++;
		if (field == NUM_SIGNATURE_FIELDS || fields[field] != NULL)
			return false;
		fields[field] = item + strlen(field_names[field]);
		if (fields[field][0] == '\0')
			return false;
	}
	return list == NULL && (fields[FIELD_MAC] == NULL || fields[FIELD_PROOF] == NULL);
}

/*
 * Splits a token into its fields, or returns false if it is malformed.  The token is overwritten,
 * and the result points into it.
 */
bool
sbmsg_signature_parse(char *token, Signature *signature)
{
	char *fields[NUM_SIGNATURE_FIELDS] = {NULL};
	int64 seconds;

	if (strncmp(token, PREFIX, strlen(PREFIX)) != 0 ||
		!split_fields(token + strlen(PREFIX), fields) ||
		strspn(fields[FIELD_EXPIRY], "0123456789") != strlen(fields[FIELD_EXPIRY]))
		return false;
	signature->signed_text = psprintf("%s\n%s", fields[FIELD_RESOURCE], fields[FIELD_EXPIRY]);
	signature->resource = fields[FIELD_RESOURCE];
	signature->key_name = fields[FIELD_KEY_NAME];
	signature->is_proof = fields[FIELD_PROOF] != NULL;
	signature->mac = fields[signature->is_proof ? FIELD_PROOF : FIELD_MAC];
	seconds = strtoi64(fields[FIELD_EXPIRY], NULL, 10);
	signature->expires_at = time_t_to_timestamptz(Min(seconds, LATEST_EXPIRY));
	return sbmsg_resource_percent_decode(signature->resource) &&
		   sbmsg_resource_percent_decode(signature->key_name) &&
		   sbmsg_resource_percent_decode(signature->mac) &&
		   strlen(signature->mac) == MAC_BASE64_LENGTH;
}

/* The result has MAC_BASE64_LENGTH characters and no terminator, and may overwrite the key. */
static void
hmac_in_base64(const void *key, size_t key_length, const char *text, char *result)
{
	uint8 mac[PG_SHA256_DIGEST_LENGTH];

	sbmsg_crypto_hmac(key, key_length, text, mac);
	if (pg_b64_encode((const void *) mac, sizeof(mac), result, MAC_BASE64_LENGTH) !=
		MAC_BASE64_LENGTH)
		elog(ERROR, "could not encode HMAC");
}

/* Did this key sign the token?  If the token has a proof, the challenge must not be empty. */
bool
sbmsg_signature_matches(const Signature *signature, const SigningKey *key, const char *challenge)
{
	char expected[MAC_BASE64_LENGTH];
	volatile int difference = 0;

	hmac_in_base64(key->bytes, key->length, signature->signed_text, expected);
	if (signature->is_proof)
	{
		Assert(challenge[0] != '\0');
		hmac_in_base64(expected, sizeof(expected), challenge, expected);
	}

	/* The time taken must not tell how much of a guess was right. */
	for (int i = 0; i < MAC_BASE64_LENGTH; i++)
		difference |= expected[i] ^ signature->mac[i];
	return difference == 0;
}
