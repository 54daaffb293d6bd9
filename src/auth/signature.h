/*
 * signature.h
 *		Reading and checking shared access signatures.
 */
#ifndef SBMSG_AUTH_SIGNATURE_H
#define SBMSG_AUTH_SIGNATURE_H

#include "datatype/timestamp.h"

#define MAX_SIGNATURE_LENGTH 4096

typedef struct Signature
{
	char *key_name;
	char *resource;
	TimestampTz expires_at;
	char *signed_text;
	char *mac;	   /* in base64 */
	bool is_proof; /* "mac" is not the signature itself, but a proof of it */
} Signature;

typedef struct SigningKey
{
	const void *bytes;
	size_t length;
} SigningKey;

extern bool sbmsg_signature_parse(char *token, Signature *signature);
extern bool sbmsg_signature_matches(const Signature *signature, const SigningKey *key,
									const char *challenge);

#endif
