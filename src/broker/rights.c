/*
 * rights.c
 *		Who may do what.
 *
 * Superusers and the database's owner have every right.  For others, a backend
 * remembers what each scope grants, until a grant, entity or role changes.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "broker/rights.h"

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

void
sbmsg_rights_init(void)
{
	CacheRegisterSyscacheCallback(AUTHOID, roles_invalidated, 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, roles_invalidated, 0);
}

static uint64
changes_so_far(void)
{
	return role_changes + sbmsg_definition_changes + sbmsg_definition_reloads;
}

static int
granted_on(EntityId scope, Oid role)
{
	RightsKey key = {scope, role};
	RememberedRights *entry;
	Store *store;
	int rights;

	if (remembered == NULL || remembered_at != changes_so_far() || hash_get_num_entries(remembered) >= MAX_REMEMBERED)
	{
		HASHCTL options = {.keysize = sizeof(RightsKey), .entrysize = sizeof(RememberedRights)};

		hash_destroy(remembered);
		remembered = NULL;
		remembered = hash_create("sbmsg rights", 16, &options, HASH_ELEM | HASH_BLOBS);
		remembered_at = changes_so_far();
	}
	entry = hash_search(remembered, &key, HASH_FIND, NULL);
	if (entry != NULL)
		return entry->rights;

	/* A change that we hear of meanwhile discards the answer at its next use. */
	store = sbmsg_store_open(AccessShareLock);
	rights = sbmsg_grants_held(store, scope, role);
	sbmsg_store_close(store);
	entry = hash_search(remembered, &key, HASH_ENTER, NULL);
	entry->rights = rights;
	return rights;
}

static bool
is_administrator(Oid role)
{
	return role != ACL_ID_PUBLIC && has_privs_of_role(role, ROLE_PG_DATABASE_OWNER);
}

/* A grant on the namespace covers everything, and one on a topic its subscriptions. */
int
sbmsg_rights_by_id(Oid role, EntityId id, EntityId root)
{
	int rights;

	if (is_administrator(role))
		return ALL_RIGHTS;
	rights = granted_on(NAMESPACE_SCOPE, role);
	if (rights & RIGHT_MANAGE)
		return ALL_RIGHTS;
	if (root != NAMESPACE_SCOPE)
		rights |= granted_on(root, role);
	if (id != root)
		rights |= granted_on(id, role);
	return rights & RIGHT_MANAGE ? rights | RIGHT_SEND | RIGHT_LISTEN : rights;
}

/* Whoever is asked for a reply must be able to send it to a temporary entity. */
bool
sbmsg_holds_right(Oid role, Right right, const Entity *entity)
{
	if (right == RIGHT_SEND && entity != NULL && entity->temporary && granted_on(ANY_SCOPE, role) != 0)
		return true;
	return (sbmsg_rights_by_id(role, entity ? entity->id : NAMESPACE_SCOPE, entity ? entity->root : NAMESPACE_SCOPE) & right) != 0;
}

/* PostgreSQL's own role for monitoring sees figures and checks, but no message. */
bool
sbmsg_may_monitor(const Entity *entity)
{
	return sbmsg_holds_right(GetUserId(), RIGHT_MANAGE, entity) || has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

void
sbmsg_require_right(Right right, const Entity *entity)
{
	if (sbmsg_holds_right(GetUserId(), right, entity))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 entity ? errmsg("permission denied for %s \"%s\"", sbmsg_entity_kind_name(entity->kind), entity->path)
					: errmsg("permission denied for the sbmsg namespace"),
			 errdetail("The right \"%s\" is needed.", sbmsg_right_name(right)),
			 errhint("A role that manages it can grant that with sb.grant().")));
}

/* Leaves out what everybody may do to a temporary entity. */
void
sbmsg_require_granted_right(Right right, const Entity *entity)
{
	Entity lasting = *entity;

	lasting.temporary = false;
	sbmsg_require_right(right, &lasting);
}

void
sbmsg_require_right_on_row(Right right, const EntityRow *row)
{
	sbmsg_require_right(right, &(Entity){.id = row->id, .root = row->root, .kind = row->kind, .path = row->path});
}

/* Keeps a role with no rights at all from learning which paths exist. */
void
sbmsg_require_some_right(void)
{
	AcceptInvalidationMessages();
	if (!is_administrator(GetUserId()) && granted_on(ANY_SCOPE, GetUserId()) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for sbmsg"),
				 errhint("A superuser or the owner of the database can grant rights with sb.grant().")));
}
