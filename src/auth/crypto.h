/*
 * crypto.h
 *		The server's random numbers and HMAC, in the forms that keys and tokens need.
 *
 * Private to this folder.
 */
#ifndef SBMSG_AUTH_CRYPTO_H
#define SBMSG_AUTH_CRYPTO_H

extern void sbmsg_crypto_randomize(void *bytes, size_t length);
extern char *sbmsg_crypto_hex(const void *bytes, size_t length);
extern void sbmsg_crypto_hmac(const void *key, size_t key_length, const char *text, uint8 *mac);

#endif
