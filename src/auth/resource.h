/*
 * resource.h
 *		From the resource that a token is signed for to its scope.
 *
 * Private to this folder.
 */
#ifndef SBMSG_AUTH_RESOURCE_H
#define SBMSG_AUTH_RESOURCE_H

typedef struct Resource
{
	char *host;	 /* in lower case, with any port; NULL if it names none */
	char *scope; /* a path in lower case; that of the namespace is empty */

	/* For the URL of an HTTP request for messages, the path of their entity; else NULL. */
	char *messages_of;
	bool
		covers_sending; /* as well as receiving and settling, whose URLs are below that of a send */
} Resource;

extern bool sbmsg_resource_percent_decode(char *string);
extern const char *sbmsg_resource_parse(const char *given, const char *known_host,
										Resource *resource);

#endif
