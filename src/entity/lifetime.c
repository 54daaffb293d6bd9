/*
 * lifetime.c
 *		Entities that last only as long as their connections, or their use.
 *
 * The worker drops them; see entity/idle.c.  Until it has, callers treat one
 * whose end is certain as gone, so that nothing is sent into it in between.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"

#include "auth/caller.h"
#include "compat.h"
#include "entity/consumers.h"
#include "entity/last_use.h"
#include "entity/lifetime.h"
#include "entity/tie.h"
#include "errors.h"
#include "storage/cache.h"
#include "storage/entity.h"

/*
 * Returns a subscription's topic, which is NULL if that has just been dropped, or else the entity
 * itself.
 */
static const Entity *
root_of(Store *store, const Entity *entity)
{
	return entity->kind == KIND_SUBSCRIPTION ? sbmsg_cache_entity_by_id(store, entity->root)
											 : entity;
}

/*
 * Has an entity, or its topic, lost the last connection that it lasts as long as?  Nobody can join
 * it then, so the answer stays true.  A replica does not know the primary's connections, and says
 * no.
 */
bool
sbmsg_lifetime_is_over(Store *store, const Entity *entity)
{
	const Entity *root = root_of(store, entity);
	bool in_temporary = root != NULL && root->temporary;

	if ((!entity->non_durable && !in_temporary) || sbmsg_catalog_is_replica())
		return false;
	return (entity->non_durable && sbmsg_consumer_count(entity->id) == 0) ||
		   (in_temporary && sbmsg_consumer_count(root->id) == 0);
}

/* Notes a use of one entity.  Returns false if the worker has already marked it for deletion. */
static bool
note_one_use(Store *store, const Entity *entity)
{
	TransactionId deleter;
	EntityRow row;

	if (entity == NULL || entity->auto_delete_on_idle == 0 || sbmsg_catalog_is_replica())
		return true;
	deleter = sbmsg_last_use_touch(entity->id);
	if (TransactionIdIsValid(deleter))
		return !(TransactionIdIsInProgress(deleter) || TransactionIdDidCommit(deleter));

	/* The mark goes with the shared entry, which is freed soon after the drop is announced. */
	return !sbmsg_cache_may_be_stale() || sbmsg_entity_row_by_id(store, entity->id, &row);
}

/*
 * Restarts the idle time of an entity and of its topic.  Returns false if it is too late, since the
 * worker is deleting one of them; the caller must then treat the entity as gone.
 */
bool
sbmsg_lifetime_note_use(Store *store, const Entity *entity)
{
	return note_one_use(store, entity) &&
		   (entity->kind != KIND_SUBSCRIPTION || note_one_use(store, root_of(store, entity)));
}

/*
 * A token's holder is not the connection, which serves others too and outlives it.  So nothing may
 * be tied to the connection under a token, except by a caller that will untie it; see tie.c.
 */
static void
refuse_token(const Entity *entity)
{
	if (sbmsg_caller_has_token() && !sbmsg_tie_is_acting_for_client())
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot tie %s \"%s\" to this connection under an access token",
						sbmsg_entity_kind_name(entity->kind), entity->path),
				 errdetail("Temporary entities, and subscriptions that are unshared or not durable, belong to database connections."),
				 errhint("Use auto_delete_on_idle instead.")));
}

SBMSG_NORETURN static void
report_other_consumer(const Entity *subscription)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_UNSUITABLE),
			 errmsg("subscription \"%s\" is not shared, and has another consumer", subscription->path),
			 errhint("That connection must end, or call sb.detach().")));
}

/*
 * Makes this connection a consumer, or raises an error if the subscription is unshared and has one.
 * Returns false if it is not durable, and its last consumer has left since the caller found it.
 */
static bool
join_subscription(const Entity *subscription, bool is_new)
{
	int min_others = subscription->non_durable && !is_new ? 1 : 0;

	Assert(subscription->non_durable || subscription->unshared);
	refuse_token(subscription);
	if (sbmsg_consumer_join(subscription->id, min_others,
							subscription->unshared ? 0 : PG_INT32_MAX))
	{
		sbmsg_consumer_cancel_detach(subscription->id);
		return true;
	}
	if (subscription->non_durable && sbmsg_consumer_count(subscription->id) == 0)
		return false;
	report_other_consumer(subscription);
}

/*
 * Ties an entity that the caller has just defined to this connection, if it is of that sort.
 * Deploys define durable subscriptions again and again, so that claims only a new one.  Returns
 * false if an existing entity has just lost its last consumer; the caller must then start over.
 */
bool
sbmsg_lifetime_adopt(Store *store, const Entity *entity, bool is_new)
{
	if (entity->temporary && is_new)
	{
		refuse_token(entity);
		sbmsg_consumer_join(entity->id, 0, 0);
	}
	else if (entity->temporary)
		sbmsg_lifetime_require_ownership(store, entity);
	else if (entity->non_durable || (entity->unshared && is_new))
		return join_subscription(entity, is_new);
	return true;
}

SBMSG_NORETURN static void
report_other_owner(const Entity *root)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_UNSUITABLE),
			 errmsg("temporary %s \"%s\" belongs to another connection", sbmsg_entity_kind_name(root->kind), root->path),
			 errhint("Others can only send to it.")));
}

/* Raises an error if the entity, or its topic, is temporary and another connection made it. */
void
sbmsg_lifetime_require_ownership(Store *store, const Entity *entity)
{
	const Entity *root = root_of(store, entity);

	if (root != NULL && root->temporary && !sbmsg_consumer_is_us(root->id))
		report_other_owner(root);
}

/* Anybody can claim to act for a client, so the claim counts only for what its own login keeps. */
static void
check_stand_in(Store *store, const Entity *entity, Subqueue subqueue)
{
	const Entity *root = root_of(store, entity);

	if (root != NULL && root->temporary && !sbmsg_consumer_may_stand_in(root->id))
		report_other_owner(root);
	if (entity->unshared && subqueue == SUBQUEUE_MAIN && !sbmsg_consumer_may_stand_in(entity->id))
		report_other_consumer(entity);
}

/*
 * Call before receiving from a subqueue.  Makes this connection a consumer of a subscription that
 * counts them, or raises an error if it cannot be one.  Reading dead letters makes nobody a
 * consumer, and nor does receiving for a client that a tie has made one.
 */
void
sbmsg_lifetime_become_consumer(Store *store, const Entity *entity, Subqueue subqueue)
{
	if (sbmsg_tie_is_acting_for_client())
	{
		check_stand_in(store, entity, subqueue);
		return;
	}
	sbmsg_lifetime_require_ownership(store, entity);
	if ((entity->non_durable || entity->unshared) && subqueue == SUBQUEUE_MAIN &&
		!join_subscription(entity, false))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_NOT_FOUND),
				 errmsg("subscription \"%s\" has just ended with its last consumer", entity->path),
				 errhint("Create it again.")));
}
