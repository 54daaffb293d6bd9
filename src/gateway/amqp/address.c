/*
 * address.c
 *		What a link's address or a token's audience names.
 */
#include "amqp/address.h"

#define MAX_ADDRESS_SIZE 1024
#define MANAGEMENT_SUFFIX "/$management"

const char *
address_host(const char *url)
{
	const char *slash = strchr(url, '/');

	return slash != NULL && slash > url && slash[-1] == ':' && slash[1] == '/' ? slash + 2 : NULL;
}

char *
address_path(const char *url)
{
	const char *host = address_host(url);
	const char *path = host != NULL ? host + strcspn(host, "/") : url;
	size_t length;

	path += strspn(path, "/");
	length = strlen(path);
	while (length > 0 && path[length - 1] == '/')
		length--;
	return g_ascii_strdown(path, (gssize) length);
}

char *
address_parse(const char *address, AddressKind *kind, Failure *failure)
{
	char *path;
	char *last_segment;

	if (address == NULL || strlen(address) > MAX_ADDRESS_SIZE ||
		!g_utf8_validate(address, -1, NULL))
	{
		failure_set(failure, FAILURE_BAD_ARGUMENT, "An address must be text of at most %d bytes.",
					MAX_ADDRESS_SIZE);
		return NULL;
	}

	path = address_path(address);
	last_segment = strrchr(path, '/');
	if (last_segment != NULL && strcmp(last_segment, MANAGEMENT_SUFFIX) == 0)
	{
		*last_segment = '\0';
		*kind = ADDRESS_MANAGEMENT;
	}
	else
		*kind = strcmp(path, "$cbs") == 0 ? ADDRESS_CBS : ADDRESS_ENTITY;
	return path;
}

char *
address_audience(const char *path, AddressKind kind)
{
	return g_strconcat(path, kind == ADDRESS_MANAGEMENT ? MANAGEMENT_SUFFIX : "", NULL);
}
