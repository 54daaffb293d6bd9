/*
 * signature.c
 *		Reading and checking shared access signatures.
 *
 * One reads "SharedAccessSignature sr=URL&sig=MAC&se=SECONDS&skn=NAME", with the
 * fields in any order and percent-encoded.  The MAC is the HMAC-SHA256 of "sr" as
 * it is written, a newline and "se".
 */
#include "postgres.h"

#include <ctype.h>

#include "common/base64.h"
#include "common/hmac.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

#include "broker/signature.h"

#define PREFIX "SharedAccessSignature "
#define MANAGEMENT_SUFFIX "/$management"
#define MAC_BASE64_LENGTH 44

#define DIGITS "0123456789"
#define HOST_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS ".-_"
#define IPV6_CHARACTERS "abcdef" DIGITS ".:"

/* The end of the year 9999.  Any later time counts as this. */
#define LATEST_EXPIRY INT64CONST(253402300799)

enum
{
	FIELD_RESOURCE,
	FIELD_MAC,
	FIELD_EXPIRY,
	FIELD_KEY_NAME,
	NUM_SIGNATURE_FIELDS
};

static const char *const field_names[NUM_SIGNATURE_FIELDS] = {"sr=", "sig=", "se=", "skn="};

/* Returns false unless each field is there once, with a value, and no other is. */
static bool
split_fields(char *list, char **fields)
{
	for (int count = 0; count < NUM_SIGNATURE_FIELDS; count++)
	{
		char *item = list;
		int field = 0;

		if (item == NULL)
			return false;
		list = strchr(item, '&');
		if (list != NULL)
			*list++ = '\0';
		while (field < NUM_SIGNATURE_FIELDS && strncmp(item, field_names[field], strlen(field_names[field])) != 0)
			field++;
		if (field == NUM_SIGNATURE_FIELDS || fields[field] != NULL)
			return false;
		fields[field] = item + strlen(field_names[field]);
		if (fields[field][0] == '\0')
			return false;
	}
	return list == NULL;
}

/* In place.  Returns false for a broken escape, or a result that is not text. */
static bool
percent_decode(char *string)
{
	char *out = string;

	for (const char *in = string; *in != '\0'; in++, out++)
	{
		if (*in != '%')
			*out = *in;
		else if (isxdigit((unsigned char) in[1]) && isxdigit((unsigned char) in[2]))
		{
			hex_decode(in + 1, 2, out);
			in += 2;
		}
		else
			return false;
	}
	*out = '\0';
	return pg_verifymbstr(string, (int) (out - string), true);
}

static size_t
length_without_slashes(const char *path, size_t length)
{
	while (length > 0 && path[length - 1] == '/')
		length--;
	return length;
}

/*
 * Passes over a host and its port.  NULL if it is none: a path that is taken for
 * part of the host, as when its slashes are escaped twice, would cover everything.
 */
static char *
skip_host(char *url)
{
	if (*url == '[')
	{
		url += 1 + strspn(url + 1, IPV6_CHARACTERS);
		if (*url++ != ']')
			return NULL;
	}
	else
		url += strspn(url, HOST_NAME_CHARACTERS);
	if (*url == ':')
		url += 1 + strspn(url + 1, DIGITS);
	return *url == '/' || *url == '\0' ? url : NULL;
}

/* NULL if it is no URL.  The scheme may be left out, and so may all that follows the host. */
static char *
scope_of(const char *resource)
{
	size_t suffix_length = strlen(MANAGEMENT_SUFFIX);
	char *url = asc_tolower(resource, strcspn(resource, "?"));
	char *slash = url + strcspn(url, "/");
	bool has_scheme = (slash == url || slash[-1] == ':') && strncmp(slash, "//", 2) == 0;
	char *path = skip_host(has_scheme ? slash + 2 : url);
	size_t length;

	if (path == NULL)
		return NULL;
	path += strspn(path, "/");
	length = length_without_slashes(path, strlen(path));
	if (length > suffix_length && strncmp(path + length - suffix_length, MANAGEMENT_SUFFIX, suffix_length) == 0)
		length = length_without_slashes(path, length - suffix_length);
	path[length] = '\0';

	/* An HTTP client signs the URL as it sends it.  Decoding comes last, so that it cannot empty the path. */
	return percent_decode(path) ? asc_tolower(path, strlen(path)) : NULL;
}

/* Returns false if it is malformed.  Overwrites the token, and points into it. */
bool
sbmsg_signature_parse(char *token, Signature *signature)
{
	char *fields[NUM_SIGNATURE_FIELDS] = {NULL};
	int64 seconds;

	if (strncmp(token, PREFIX, strlen(PREFIX)) != 0 || !split_fields(token + strlen(PREFIX), fields) ||
		strspn(fields[FIELD_EXPIRY], DIGITS) != strlen(fields[FIELD_EXPIRY]))
		return false;
	signature->signed_text = psprintf("%s\n%s", fields[FIELD_RESOURCE], fields[FIELD_EXPIRY]);
	if (!percent_decode(fields[FIELD_RESOURCE]) || !percent_decode(fields[FIELD_MAC]) || !percent_decode(fields[FIELD_KEY_NAME]))
		return false;

	seconds = strtoi64(fields[FIELD_EXPIRY], NULL, 10);
	signature->expires_at = time_t_to_timestamptz(Min(seconds, LATEST_EXPIRY));
	signature->scope = scope_of(fields[FIELD_RESOURCE]);
	signature->key_name = fields[FIELD_KEY_NAME];
	signature->mac = fields[FIELD_MAC];
	return signature->scope != NULL && strlen(signature->mac) == MAC_BASE64_LENGTH;
}

/* HMAC begins by hashing a key that is longer than a block, so the digest signs as the key does. */
bool
sbmsg_signature_matches(const Signature *signature, const uint8 *key_digest)
{
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);
	uint8 mac[PG_SHA256_DIGEST_LENGTH];
	char expected[MAC_BASE64_LENGTH];
	volatile int difference = 0;

	if (pg_hmac_init(hmac, key_digest, PG_SHA256_DIGEST_LENGTH) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) signature->signed_text, strlen(signature->signed_text)) < 0 ||
		pg_hmac_final(hmac, mac, sizeof(mac)) < 0)
		elog(ERROR, "could not compute HMAC: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	if (pg_b64_encode((const void *) mac, sizeof(mac), expected, sizeof(expected)) != MAC_BASE64_LENGTH)
		elog(ERROR, "could not encode HMAC");

	/* The time taken must not tell how much of a guess was right. */
	for (int i = 0; i < MAC_BASE64_LENGTH; i++)
		difference |= expected[i] ^ signature->mac[i];
	return difference == 0;
}
