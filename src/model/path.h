/*
 * path.h
 *		Entity names and paths.
 */
#ifndef SBMSG_MODEL_PATH_H
#define SBMSG_MODEL_PATH_H

#include "compat.h"
#include "model/entity.h"

#define DEFAULT_RULE_NAME "$Default"

#define MAX_NAME_LENGTH 260

/* Of a subscription, a rule or an access key. */
#define MAX_SHORT_NAME_LENGTH 50

/* A mailbox that has a path. */
typedef struct Address
{
	const Entity *entity;
	Subqueue subqueue;
} Address;

static inline MailboxId
sbmsg_address_mailbox(Address address)
{
	return MailboxOf(address.entity->id, address.subqueue);
}

/* Is the mailbox read by session?  A dead-letter queue never is, even if its entity is. */
static inline bool
sbmsg_address_has_sessions(Address address)
{
	return address.entity->requires_session && address.subqueue == SUBQUEUE_MAIN;
}

extern char *sbmsg_path_parse(const char *given, Subqueue *subqueue);
extern const char *sbmsg_path_url_host(const char *url);
extern char *sbmsg_path_from_url(const char *url);
extern bool sbmsg_path_contains(const char *outer, const char *inner);
extern const char *sbmsg_path_suffix(Subqueue subqueue);
extern char *sbmsg_path_of(Address address);
extern char *sbmsg_path_for_new(const char *name, EntityKind kind);
extern char *sbmsg_path_generate(void);
extern char *sbmsg_path_for_new_subscription(const char *topic_path, const char *name);
extern void sbmsg_path_check_rule_name(const char *name);
extern void sbmsg_path_check_key_name(const char *name);

SBMSG_NORETURN extern void sbmsg_path_report_missing(const char *path);
extern int sbmsg_path_quoted_length(const char *string);

#endif
