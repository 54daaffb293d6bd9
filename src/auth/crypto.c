/*
 * crypto.c
 *		The server's random numbers and HMAC, in the forms that keys and tokens need.
 */
#include "postgres.h"

#include "common/hmac.h"
#include "common/sha2.h"
#include "utils/builtins.h"

#include "auth/crypto.h"

/* Fills a buffer with bytes that are random enough for a secret, or raises an error. */
void
sbmsg_crypto_randomize(void *bytes, size_t length)
{
	if (!pg_strong_random(bytes, length))
		elog(ERROR, "could not generate random values");
}

/* Returns a new string, with two hexadecimal digits for each byte. */
char *
sbmsg_crypto_hex(const void *bytes, size_t length)
{
	char *digits = palloc0(length * 2 + 1);

	hex_encode(bytes, length, digits);
	return digits;
}

/* Writes the PG_SHA256_DIGEST_LENGTH bytes of an HMAC-SHA256. */
void
sbmsg_crypto_hmac(const void *key, size_t key_length, const char *text, uint8 *mac)
{
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);

	if (pg_hmac_init(hmac, key, key_length) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) text, strlen(text)) < 0 ||
		pg_hmac_final(hmac, mac, PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not compute HMAC: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
}
