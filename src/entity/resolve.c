/*
 * resolve.c
 *		Finds the entity that a path or token leads to, if the caller may use it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/formatting.h"

#include "auth/rights.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "storage/cache.h"

/*
 * Raises an error if the caller may not learn whether this path exists.  Call before looking it up,
 * since any later error would depend on that.
 */
void
sbmsg_resolve_require_in_scope(const char *path)
{
	if (!sbmsg_rights_may_look_up(path))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for \"%.*s\"", sbmsg_path_quoted_length(path), path),
				 errdetail("The scope of the access token does not cover it."),
				 errhint("Sign a token for that path.")));
}

/*
 * Returns the mailbox at a path that a caller gave, or raises an error if there is none.  The
 * caller must go on to check a right.  The entity belongs to the cache.
 */
Address
sbmsg_resolve_path(Store *store, const char *given)
{
	Address address;
	char *path = sbmsg_path_parse(given, &address.subqueue);

	sbmsg_resolve_require_in_scope(path);
	address.entity = sbmsg_cache_entity_by_path(store, path);
	if (address.entity == NULL || sbmsg_lifetime_is_over(store, address.entity))
		sbmsg_path_report_missing(path);
	return address;
}

/*
 * Raises an error unless the caller has this right on the entity, and its scope covers the mailbox.
 */
void
sbmsg_resolve_require_right(Right right, Address address)
{
	sbmsg_rights_require_at(right, address.entity, address.entity->path,
							sbmsg_path_suffix(address.subqueue));
}

/*
 * Returns the queue or topic at a path, if the caller has the needed right on it.  Whether it is
 * disabled is not checked.
 */
const Entity *
sbmsg_resolve_destination(Store *store, const char *given, Right needed)
{
	Address address = sbmsg_resolve_path(store, given);

	sbmsg_resolve_require_right(needed, address);
	if (address.subqueue != SUBQUEUE_MAIN || address.entity->kind == KIND_SUBSCRIPTION)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot send to %s \"%s\"",
						address.subqueue != SUBQUEUE_MAIN ? "dead-letter queue" : "subscription",
						sbmsg_path_of(address)),
				 errhint("Only queues and topics take messages.")));
	return address.entity;
}

static Address
resolve_to_read(Store *store, const char *given, Right needed)
{
	Address address = sbmsg_resolve_path(store, given);

	sbmsg_resolve_require_right(needed, address);
	if (address.entity->kind == KIND_TOPIC &&
		!(needed == RIGHT_PEEK && address.subqueue == SUBQUEUE_MAIN))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot receive from topic \"%s\"", address.entity->path),
				 errhint("Receive from one of its subscriptions: \"%s/subscriptions/NAME\".", address.entity->path)));

	/*
	 * Some dead letters cannot be forwarded, so a dead-letter queue that forwards can still be
	 * read.
	 */
	if (address.subqueue == SUBQUEUE_MAIN && address.entity->forward_to != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot receive from \"%s\" because it forwards its messages", sbmsg_path_of(address)),
				 errhint("They go to \"%s\".", address.entity->forward_to)));

	/* One who may only peek changes nothing, not even how long an idle entity lasts. */
	if ((needed == RIGHT_LISTEN ||
		 sbmsg_rights_caller_holds_in_part(RIGHT_LISTEN, address.entity)) &&
		!sbmsg_lifetime_note_use(store, address.entity))
		sbmsg_path_report_missing(address.entity->path);
	return address;
}

/*
 * Returns a mailbox that the caller may receive from, and counts that as a use.  Whether it is
 * disabled is left to sbmsg_resolve_check_receive_enabled().
 */
Address
sbmsg_resolve_source(Store *store, const char *given)
{
	return resolve_to_read(store, given, RIGHT_LISTEN);
}

/*
 * As sbmsg_resolve_source(), but Peek will do, and so will a topic, since scheduled messages wait
 * there.  That takes Peek on the topic, whose holder could read them all once they are due.
 */
Address
sbmsg_resolve_to_peek(Store *store, const char *given)
{
	return resolve_to_read(store, given, RIGHT_PEEK);
}

/* Raises an error if the entity's status forbids receiving. */
void
sbmsg_resolve_check_receive_enabled(const Entity *entity)
{
	if (entity->receive_disabled)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_DISABLED),
				 errmsg("%s \"%s\" is disabled for receiving", sbmsg_entity_kind_name(entity->kind), entity->path),
				 errhint("Enable it with sb.alter_entity('%s', status => 'active').", entity->path)));
}

/*
 * Returns the entity that a lock token came from, or NULL if it is gone, and counts that as a use.
 * Raises an error about "action" unless the caller has Listen there.  Anybody can make up a token
 * for any id, so the error does not name the entity.
 */
const Entity *
sbmsg_resolve_token(Store *store, LockToken token, const char *action)
{
	const Entity *entity = sbmsg_cache_entity_by_id(store, MailboxEntity(token.mailbox));

	if (entity != NULL &&
		!sbmsg_rights_caller_holds(RIGHT_LISTEN, entity,
								   sbmsg_path_suffix(MailboxSubqueue(token.mailbox))))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to %s", action),
				 errhint("That takes the right \"listen\" on the entity that it came from.")));
	return entity != NULL && !sbmsg_lifetime_is_over(store, entity) &&
				   sbmsg_lifetime_note_use(store, entity)
			   ? entity
			   : NULL;
}
