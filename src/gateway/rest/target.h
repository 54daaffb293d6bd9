/*
 * target.h
 *		What the method and URL of a request for messages ask for.
 */
#ifndef SBMSG_GATEWAY_REST_TARGET_H
#define SBMSG_GATEWAY_REST_TARGET_H

#include "http/request.h"

typedef enum Action
{
	ACTION_NONE,			   /* the request is not about messages */
	ACTION_SEND,			   /* POST ENTITY/messages */
	ACTION_PEEK_LOCK,		   /* POST ENTITY/messages/head */
	ACTION_RECEIVE_AND_DELETE, /* DELETE ENTITY/messages/head */
	ACTION_COMPLETE,		   /* DELETE ENTITY/messages/ID/LOCK_TOKEN */
	ACTION_UNLOCK,			   /* PUT to the same */
	ACTION_RENEW,			   /* POST to the same */
} Action;

typedef struct Target
{
	Action action;

	/* Without escapes or outer slashes, and in lower case. */
	char *path;	  /* the whole of it */
	char *entity; /* printable ASCII */

	uint8_t lock_token[UUID_SIZE];
	int timeout; /* in seconds */
} Target;

/*
 * False if the request is about messages, but is wrong.  The target has its action all the same,
 * and must be cleared in any case.
 */
extern bool target_parse(HttpMethod method, const char *url, Target *target, Failure *failure);
extern void target_clear(Target *target);

/* The scope is a token's, as sb.use_access_token() returns it. */
extern bool target_is_in_scope(const Target *target, const char *scope);

#endif
