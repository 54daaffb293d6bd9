/*
 * rights.c
 *		Who may do what.
 *
 * Superusers and the database's owner have every right.  For others, a backend
 * remembers what each scope grants, until a grant, entity or role changes.
 * The caller has a right where its role has, within the scope of its access token.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "auth/caller.h"
#include "auth/rights.h"
#include "storage/cache.h"

#define MAX_REMEMBERED 100000

typedef struct RightsKey
{
	EntityId scope;
	uint64 role; /* as wide as the scope, to leave no padding */
} RightsKey;

typedef struct RememberedRights
{
	RightsKey key;
	int rights;
} RememberedRights;

static HTAB *remembered;
static uint64 remembered_at;
static uint64 role_changes;

static void
roles_invalidated(Datum argument, int cache, uint32 hash)
{
	role_changes++;
}

/* Has this backend follow changes of roles.  Call once, when the library is loaded. */
void
sbmsg_rights_init(void)
{
	CacheRegisterSyscacheCallback(AUTHOID, roles_invalidated, 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, roles_invalidated, 0);
}

/* Returns a number that changes whenever a grant, a key, an entity or a role may have. */
uint64
sbmsg_rights_version(void)
{
	return role_changes + sbmsg_catalog_changes + sbmsg_catalog_reloads;
}

/* Returns the rights that grants on exactly this scope give a role, itself or by membership. */
static int
granted_on(EntityId scope, Oid role)
{
	RightsKey key = {scope, role};
	RememberedRights *entry;
	Store *store;
	int rights;

	if (remembered == NULL || remembered_at != sbmsg_rights_version() ||
		hash_get_num_entries(remembered) >= MAX_REMEMBERED)
	{
		HASHCTL options = {.keysize = sizeof(RightsKey), .entrysize = sizeof(RememberedRights)};

		hash_destroy(remembered);
		remembered = NULL;
		remembered = hash_create("sbmsg rights", 16, &options, HASH_ELEM | HASH_BLOBS);
		remembered_at = sbmsg_rights_version();
	}
	entry = hash_search(remembered, &key, HASH_FIND, NULL);
	if (entry != NULL)
		return entry->rights;

	/*
	 * Reading the table may bring invalidations.  Those change the version, so an answer that they
	 * make stale is discarded at its next use.
	 */
	store = sbmsg_store_open(AccessShareLock);
	rights = sbmsg_grant_rights_held(store, scope, role);
	sbmsg_store_close(store);
	entry = hash_search(remembered, &key, HASH_ENTER, NULL);
	entry->rights = rights;
	return rights;
}

/* Is the role a superuser, or has it the privileges of the database's owner? */
bool
sbmsg_rights_is_administrator(Oid role)
{
	return role != ACL_ID_PUBLIC && has_privs_of_role(role, ROLE_PG_DATABASE_OWNER);
}

/*
 * Returns all the rights that a role has on an entity, whose root is its topic or itself.  A grant
 * on the namespace covers everything, and one on a topic its subscriptions.  Tokens play no part.
 */
int
sbmsg_rights_by_id(Oid role, EntityId id, EntityId root)
{
	int rights;

	if (sbmsg_rights_is_administrator(role))
		return ALL_RIGHTS;
	rights = granted_on(NAMESPACE_SCOPE, role);
	if (rights & RIGHT_MANAGE)
		return ALL_RIGHTS;
	if (root != NAMESPACE_SCOPE)
		rights |= granted_on(root, role);
	if (id != root)
		rights |= granted_on(id, role);
	return sbmsg_grant_with_included(rights);
}

static bool
has_forward(const Entity *entity)
{
	return entity != NULL &&
		   (entity->forward_to != NULL || entity->forward_dead_letters_to != NULL);
}

/* Can what is sent to a queue or topic move on to another? */
static bool
leads_elsewhere(const Entity *entity)
{
	bool leads = has_forward(entity);

	if (entity->kind == KIND_TOPIC)
	{
		Store *store = sbmsg_store_open(AccessShareLock);
		List *subscriptions = sbmsg_entity_subscription_ids(store, entity->id);
		ListCell *cell;

		foreach(cell, subscriptions)
			leads |= has_forward(sbmsg_cache_entity_by_id(store, *(EntityId *) lfirst(cell)));
		sbmsg_store_close(store);
	}
	return leads;
}

/*
 * Has a role this right, whatever the caller's token?
 *
 * Whoever is asked for a reply must be able to send it to a temporary entity, so any right will
 * do for that, except Peek, which changes nothing.  But not if the entity forwards, which would
 * open its destination to everybody.
 */
bool
sbmsg_rights_role_holds(Oid role, Right right, const Entity *entity)
{
	if (entity == NULL)
		return (sbmsg_rights_by_id(role, NAMESPACE_SCOPE, NAMESPACE_SCOPE) & right) != 0;
	if (sbmsg_rights_by_id(role, entity->id, entity->root) & right)
		return true;
	return right == RIGHT_SEND && entity->temporary &&
		   (granted_on(ANY_SCOPE, role) & ~RIGHT_PEEK) != 0 && !leads_elsewhere(entity);
}

/*
 * Returns false if the caller's token is that of an authorization rule, and the rule does not give
 * this right on this entity.
 */
bool
sbmsg_rights_credential_allows(Right right, const Entity *entity)
{
	const Credential *credential = sbmsg_caller_credential();

	return credential == NULL || !credential->is_rule ||
		   (entity != NULL && entity->root == credential->entity &&
			(credential->rights & right) != 0);
}

/*
 * May the caller learn whether there is an entity at this path?  Not outside its token's scope.
 * The scope of an authorization rule's token takes in all paths below the rule's entity, but the
 * rule gives no right on the other queues and topics there, so those are hidden too.  So are a
 * topic's subscriptions, from a rule that only sends.
 */
bool
sbmsg_rights_may_look_up(const char *path)
{
	const Credential *credential = sbmsg_caller_credential();

	if (!sbmsg_caller_scope_reaches_into(path))
		return false;
	if (credential == NULL || !credential->is_rule || strcmp(path, credential->path) == 0)
		return true;
	return (credential->rights & RIGHT_LISTEN) != 0 &&
		   sbmsg_path_contains(psprintf("%s/subscriptions", credential->path), path);
}

/* Has the caller this right, leaving aside its token's scope? */
static bool
caller_has(Right right, const Entity *entity)
{
	return sbmsg_rights_role_holds(sbmsg_caller_role(), right, entity) &&
		   sbmsg_rights_credential_allows(right, entity);
}

static const char *
path_of(const Entity *entity)
{
	return entity ? entity->path : "";
}

/*
 * Has the caller this right, and is the entity within its scope?  The suffix, such as that of a
 * dead-letter queue, extends the path that the scope must cover.
 */
bool
sbmsg_rights_caller_holds(Right right, const Entity *entity, const char *suffix)
{
	return caller_has(right, entity) &&
		   sbmsg_caller_scope_covers_for(right, path_of(entity), suffix);
}

/*
 * Has the caller this right on the entity or on some path below it?  This is for the views, which
 * go on to test each row's own path.
 */
bool
sbmsg_rights_caller_holds_in_part(Right right, const Entity *entity)
{
	Assert(entity != NULL);
	return caller_has(right, entity) && sbmsg_caller_scope_reaches_into(entity->path);
}

/* An administration client lists entities with a token for a path under "$resources". */
static bool
scope_lists(const Entity *entity)
{
	return sbmsg_caller_scope_covers(path_of(entity), "") ||
		   (entity != NULL &&
			sbmsg_caller_scope_covers(
				entity->kind == KIND_QUEUE ? "$resources/queues" : "$resources/topics", ""));
}

/* Has the caller this right, with a scope that lists the entity?  For NULL, is that so of all? */
bool
sbmsg_rights_may_list(Right right, const Entity *entity)
{
	return caller_has(right, entity) && scope_lists(entity);
}

/*
 * May the caller see an entity's counts, or for NULL the health of all?  Those show no message, so
 * PostgreSQL's own role for monitoring may too.
 */
bool
sbmsg_rights_may_monitor(const Entity *entity)
{
	return sbmsg_rights_may_list(entity ? RIGHT_PEEK : RIGHT_MANAGE, entity) ||
		   (has_privs_of_role(sbmsg_caller_role(), ROLE_PG_READ_ALL_STATS) &&
			sbmsg_rights_credential_allows(RIGHT_MANAGE, entity) && scope_lists(entity));
}

/*
 * Raises an error unless the caller has this right on the entity, and a scope that covers the path,
 * which is given in two parts.  The error names the entity, so the caller must be known to be
 * allowed to look it up.
 */
void
sbmsg_rights_require_at(Right right, const Entity *entity, const char *path, const char *suffix)
{
	bool is_held = caller_has(right, entity);

	if (is_held && sbmsg_caller_scope_covers_for(right, path, suffix))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 entity ? errmsg("permission denied for %s \"%s\"", sbmsg_entity_kind_name(entity->kind), entity->path)
					: errmsg("permission denied for the sbmsg namespace"),
			 is_held ? errdetail("The scope of the access token does not cover \"/%s%s\".", path, suffix)
					 : errdetail("The right \"%s\" is needed.", sbmsg_grant_right_name(right)),
			 is_held ? errhint("Sign a token for that path.")
					 : errhint("A role that manages it can grant that with sb.grant().")));
}

/* As sbmsg_rights_require_at(), at the entity's own path. */
void
sbmsg_rights_require(Right right, const Entity *entity)
{
	sbmsg_rights_require_at(right, entity, path_of(entity), "");
}

/* As sbmsg_rights_require(), but what everybody may do to a temporary entity does not count. */
void
sbmsg_rights_require_granted(Right right, const Entity *entity)
{
	Entity lasting = *entity;

	lasting.temporary = false;
	sbmsg_rights_require(right, &lasting);
}

/* As sbmsg_rights_require_granted(), for an entity that has not been decoded. */
void
sbmsg_rights_require_on_row(Right right, const EntityRow *row)
{
	sbmsg_rights_require(
		right, &(Entity){.id = row->id, .root = row->root, .kind = row->kind, .path = row->path});
}

/*
 * Refuses a role with no right at all, which could otherwise learn from errors which paths exist.
 */
void
sbmsg_rights_require_some(void)
{
	if (!sbmsg_rights_is_administrator(sbmsg_caller_role()) &&
		granted_on(ANY_SCOPE, sbmsg_caller_role()) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for sbmsg"),
				 errhint("A superuser or the owner of the database can grant rights with sb.grant().")));
}

/*
 * Refuses the named action if the caller has a token.  It is for grants and keys, with which the
 * token's holder could keep rights after the token has ended.
 */
void
sbmsg_rights_prevent_under_token(const char *action)
{
	if (sbmsg_caller_has_token())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to %s under an access token", action),
				 errhint("Connect as a role that may do so.")));
}
