/*
 * tie.c
 *		The entities that a gateway keeps for its clients.
 *
 * A gateway serves many clients through a pool of connections, so none of those is a client's own.
 * One lasting connection therefore stands for all of the clients as a consumer.  It has a numbered
 * tie for each client's link, and leaves an entity when its last tie there is undone.  If the
 * gateway dies, that connection ends, and the entities end as any connection's do.
 *
 * A rollback undoes nothing here.  The gateway undoes each tie that it has asked for, however the
 * asking ended.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"

#include "entity/consumers.h"
#include "entity/tie.h"
#include "errors.h"

typedef struct Tie
{
	int64 number;
	EntityId entity;
} Tie;

typedef struct TiedEntity
{
	EntityId entity;
	int ties;
} TiedEntity;

static HTAB *ties;
static HTAB *tied_entities;
static bool is_acting_for_client;

static void
stop_acting(XactEvent event, void *argument)
{
	is_acting_for_client = false;
}

/*
 * Has the caller answer, until the transaction ends, for which client is whose consumer.  It can
 * then tie entities to this connection under a token, and receive from those that are tied to
 * another connection of the same session user.  That gives it no right.
 */
void
sbmsg_tie_act_for_client(void)
{
	static bool is_registered;

	if (!is_registered)
		RegisterXactCallback(stop_acting, NULL);
	is_registered = true;
	is_acting_for_client = true;
}

/* Has this transaction called sbmsg_tie_act_for_client()? */
bool
sbmsg_tie_is_acting_for_client(void)
{
	return is_acting_for_client;
}

static HTAB *
create_table(const char *name, Size key_size, Size entry_size)
{
	HASHCTL options = {.keysize = key_size, .entrysize = entry_size};

	return hash_create(name, 64, &options, HASH_ELEM | HASH_BLOBS);
}

/*
 * Counts one more client as a consumer, unless the tie exists already.  Raises an error if the
 * entity takes no other.  One that ends with its consumers must have been joined by defining it.
 */
void
sbmsg_tie_make(int64 number, const Entity *entity)
{
	bool is_sole = entity->unshared || entity->temporary;
	int max_others = is_sole ? 0 : PG_INT32_MAX;
	int min_others = entity->temporary || entity->non_durable ? 1 : 0;
	const Tie *earlier;
	TiedEntity *tied;
	bool is_tied;

	if (ties == NULL)
	{
		tied_entities = create_table("sbmsg tied entities", sizeof(EntityId), sizeof(TiedEntity));
		ties = create_table("sbmsg ties", sizeof(int64), sizeof(Tie));
	}
	earlier = hash_search(ties, &number, HASH_FIND, NULL);
	if (earlier != NULL && earlier->entity == entity->id)
		return;

	/* A try that was rolled back has tied the number to an entity that never came to be. */
	sbmsg_tie_undo(number);
	if ((is_sole && hash_search(tied_entities, &entity->id, HASH_FIND, NULL) != NULL) ||
		!sbmsg_consumer_join_for_client(entity->id, min_others, max_others))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("%s \"%s\" is not shared, and has another consumer", sbmsg_entity_kind_name(entity->kind), entity->path),
				 errhint("Close that consumer first.")));

	tied = hash_search(tied_entities, &entity->id, HASH_ENTER, &is_tied);
	tied->ties = is_tied ? tied->ties + 1 : 1;
	((Tie *) hash_search(ties, &number, HASH_ENTER, NULL))->entity = entity->id;
}

/* Ends a tie at once.  It does nothing if this connection has none of that number. */
void
sbmsg_tie_undo(int64 number)
{
	const Tie *tie = ties != NULL ? hash_search(ties, &number, HASH_FIND, NULL) : NULL;
	TiedEntity *tied;

	if (tie == NULL)
		return;
	tied = hash_search(tied_entities, &tie->entity, HASH_FIND, NULL);
	Assert(tied != NULL && tied->ties > 0);
	if (--tied->ties == 0)
	{
		sbmsg_consumer_leave(tie->entity);
		hash_search(tied_entities, &tie->entity, HASH_REMOVE, NULL);
	}
	hash_search(ties, &number, HASH_REMOVE, NULL);
}
