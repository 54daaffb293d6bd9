/*
 * address.h
 *		What a link's address or a token's audience names.
 */
#ifndef SBMSG_GATEWAY_ADDRESS_H
#define SBMSG_GATEWAY_ADDRESS_H

#include "base/failure.h"

typedef enum AddressKind
{
	ADDRESS_ENTITY,
	ADDRESS_MANAGEMENT,
	ADDRESS_CBS,
} AddressKind;

/* Where the host begins, after "SCHEME://"; NULL if the text has no scheme. */
extern const char *address_host(const char *url);

/*
 * Returns a new string: the path that a URL names, in lower case and without outer slashes.  Text
 * with no scheme is all path.  The extension has the same rule in its model/path.c.
 */
extern char *address_path(const char *url);

/*
 * Returns a new string: the entity's path in lower case, without scheme, host,
 * outer slashes or "/$management".  NULL if the address is none.
 */
extern char *address_parse(const char *address, AddressKind *kind, Failure *failure);

/* A new string: the path that a token must cover, for an address of that path and kind. */
extern char *address_audience(const char *path, AddressKind kind);

#endif
