/*
 * define.c
 *		Creating, altering and dropping entities and rules.
 *
 * Each change reads the latest row, writes it, and starts over if another
 * transaction committed a change to it meanwhile.  Whoever changes a topic's
 * subscriptions or rules updates the topic's row first: that keeps out other
 * such changes and the topic's drop, and tells every backend to recompile.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/formatting.h"

#include "auth/caller.h"
#include "auth/rights.h"
#include "entity/configure.h"
#include "entity/define.h"
#include "entity/forward.h"
#include "entity/last_use.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "rules/rule.h"
#include "shmem/transaction.h"
#include "stats/counts.h"
#include "storage/accepted_id.h"
#include "storage/cache.h"
#include "storage/position.h"
#include "storage/rule.h"
#include "storage/tombstone.h"

/* How many of a subscription's rules are searched for one that matches all. */
#define MAX_RULES_EXAMINED 32

static const Entity *
decode_row(const EntityRow *row)
{
	Entity *entity = palloc(sizeof(Entity));

	sbmsg_entity_decode(row, entity);
	return entity;
}

/*
 * Reads the latest row of an entity that is to be changed, and checks the caller's right on it.  A
 * token's scope need cover only the suffix "below", such as one rule.  If there is no such entity,
 * raises an error, or with missing_ok returns false.
 */
static bool
find_row(Store *store, const char *given, Right needed, const char *below, EntityRow *row,
		 bool missing_ok)
{
	Subqueue subqueue;
	char *path = sbmsg_path_parse(given, &subqueue);

	sbmsg_resolve_require_in_scope(path);
	if (!sbmsg_entity_row_by_path(store, path, row) ||
		sbmsg_lifetime_is_over(store, decode_row(row)))
	{
		if (!missing_ok)
			sbmsg_path_report_missing(path);
		return false;
	}
	sbmsg_rights_require_at(needed, decode_row(row), path, below);
	if (subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot change or drop a dead-letter queue"),
				 errhint("It comes and goes with \"%s\".", path)));
	return true;
}

static char *
child_suffix(const char *collection, const char *name)
{
	return psprintf("/%s/%s", collection, asc_tolower(name, strlen(name)));
}

static void
require_kind(const EntityRow *row, EntityKind kind)
{
	if (row->kind != kind)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("\"%s\" is a %s, not a %s", row->path, sbmsg_entity_kind_name(row->kind), sbmsg_entity_kind_name(kind)),
				 errhint("Topics have subscriptions, and subscriptions have rules.")));
}

/*
 * Writes a topic's row unchanged, which keeps out other changes until the transaction ends.
 * Returns false if the topic is gone.
 */
static bool
lock_topic(Store *store, EntityId topic)
{
	EntityRow row;

	Assert(store->lock_mode == RowExclusiveLock);
	sbmsg_cache_detach(topic);
	sbmsg_last_use_touch(topic);
	while (sbmsg_entity_row_by_id(store, topic, &row))
	{
		/*
		 * If this very subtransaction wrote the row, it has the lock, and all that it does commits
		 * or rolls back together.  A second version would only bloat the table.
		 */
		if (row.xmin == GetCurrentTransactionIdIfAny() || sbmsg_entity_update(store, &row))
			return true;
	}
	return false;
}

/* Stores new settings, if they differ.  Returns false if the row has changed since it was read. */
static bool
reconfigure(Store *store, EntityRow *row, const Settings *given, const bool *reset)
{
	EntityRow before = *row;

	sbmsg_configure_entity(store, row, given, reset);
	sbmsg_configure_check_fixed(row, &before.settings);
	sbmsg_last_use_touch(row->id);
	if (!sbmsg_settings_equal(&before.settings, &row->settings))
		row->updated_at = store->now;
	else if (memcmp(before.forward_ids, row->forward_ids, sizeof(row->forward_ids)) == 0 &&
			 !sbmsg_forward_setters_differ(store, row, given))
		return true;
	if (!sbmsg_entity_update(store, row))
		return false;
	sbmsg_forward_record_setters(store, row, given);
	sbmsg_pending_note_reconfigured(row->id);

	/*
	 * The worker deletes the accepted ids some time after detection is turned off.  Any that are
	 * left must not make duplicates of new messages.
	 */
	if (before.settings.values[SETTING_DUPLICATE_WINDOW].isnull &&
		!row->settings.values[SETTING_DUPLICATE_WINDOW].isnull)
		sbmsg_accepted_id_clear(store, row->id);
	return true;
}

/*
 * Checks the right to make a queue or topic, or to touch the live one that is at its path.  For a
 * subscription, the right on its topic has been checked, and is enough.
 */
static void
check_may_define(const EntityRow *row, const EntityRow *existing, IfExists if_exists)
{
	if (row->kind == KIND_SUBSCRIPTION)
		return;
	if (existing != NULL && (if_exists == IF_EXISTS_REPLACE ||
							 !sbmsg_rights_role_holds(sbmsg_caller_role(), RIGHT_CREATE, NULL)))
		sbmsg_rights_require_on_row(RIGHT_MANAGE, existing);
	else
		sbmsg_rights_require_at(RIGHT_CREATE, NULL, row->path, "");
}

/*
 * Tells the other subjects of a new entity, and ties it to this connection if it is of that sort.
 */
static void
note_new_entity(Store *store, const Entity *entity)
{
	sbmsg_pending_note_created(entity->id);
	sbmsg_counts_note_empty(entity->id);
	sbmsg_lifetime_adopt(store, entity, true);

	/* Only the worker ends such an entity, so it must learn when to look. */
	if (entity->auto_delete_on_idle != 0 || entity->temporary || entity->non_durable)
		sbmsg_pending_note_reconfigured(entity->id);
}

/*
 * Makes an entity, or treats the one at its path as "if_exists" says.  The row comes with the path,
 * kind and root, and gets the rest.  Returns true if the entity is new.
 */
static bool
define_entity(Store *store, EntityRow *row, const Settings *given, IfExists if_exists)
{
	bool reset[NUM_SETTINGS];

	Assert(store->lock_mode == RowExclusiveLock);
	for (;;)
	{
		EntityRow existing;
		bool exists = sbmsg_entity_row_by_path(store, row->path, &existing);
		const Entity *entity = exists ? decode_row(&existing) : NULL;
		bool is_alive = exists && !sbmsg_lifetime_is_over(store, entity);

		check_may_define(row, is_alive ? &existing : NULL, if_exists);

		/*
		 * Defining an entity again counts as a use of it.  If its end is already certain, we drop
		 * it ahead of the worker, and make a new one.
		 */
		if (exists &&
			(!is_alive || (if_exists != IF_EXISTS_FAIL && !sbmsg_lifetime_note_use(store, entity))))
		{
			check_may_define(row, NULL, if_exists);
			sbmsg_define_drop_by_id(store, existing.id);
			continue;
		}
		memset(reset, true, sizeof(reset));
		sbmsg_configure_entity(store, row, given, reset);
		if (!exists)
		{
			row->created_at = row->updated_at = store->now;
			if (!sbmsg_entity_insert(store, row))
				continue;
			sbmsg_forward_record_setters(store, row, given);
			note_new_entity(store, decode_row(row));
			return true;
		}

		if (if_exists == IF_EXISTS_FAIL || existing.kind != row->kind)
			ereport(ERROR,
					(errcode(ERRCODE_SBMSG_ALREADY_EXISTS),
					 errmsg("%s \"%s\" already exists", sbmsg_entity_kind_name(existing.kind), existing.path),
					 existing.kind != row->kind
						 ? errhint("Queues and topics share one set of names.")
						 : errhint("Pass if_not_exists => true to keep it, or or_replace => true to change its settings.")));

		/* A deploy must not enable what an operator has disabled or paused. */
		reset[SETTING_STATUS] = reset[SETTING_PAUSED] = false;
		if ((if_exists == IF_EXISTS_KEEP || reconfigure(store, &existing, given, reset)) &&
			sbmsg_lifetime_adopt(store, decode_row(&existing), false))
		{
			*row = existing;
			return false;
		}
	}
}

/*
 * Makes a queue or topic, if the caller may, and returns its path.  Its creator gets the right
 * Manage on it, and the forwards that name its path may resume.
 */
char *
sbmsg_define_destination(Store *store, EntityKind kind, const char *name, const Settings *given,
						 IfExists if_exists)
{
	EntityRow row = {.kind = kind, .path = sbmsg_path_for_new(name, kind)};

	Assert(kind == KIND_QUEUE || kind == KIND_TOPIC);
	sbmsg_resolve_require_in_scope(row.path);
	if (!define_entity(store, &row, given, if_exists))
		return row.path;
	if (!sbmsg_rights_role_holds(sbmsg_caller_role(), RIGHT_MANAGE, NULL))
		sbmsg_grant_insert(store, row.id, sbmsg_caller_role(), RIGHT_MANAGE);
	sbmsg_forward_adopt_sources(store, &row);
	return row.path;
}

static bool
same_string(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
same_value(const void *a, const void *b)
{
	return a == NULL || b == NULL
			   ? a == b
			   : datum_image_eq(PointerGetDatum(a), PointerGetDatum(b), false, -1);
}

static bool
same_rule(const RuleDefinition *a, const RuleDefinition *b)
{
	return same_string(a->name, b->name) && same_string(a->filter, b->filter) &&
		   same_string(a->action, b->action) && same_value(a->correlation, b->correlation) &&
		   same_value(a->body_filter, b->body_filter) && same_value(a->parameters, b->parameters) &&
		   same_value(a->property_types, b->property_types);
}

/* A stream reads its topic in order, and has no place where a message could wait for its time. */
static void
check_rule_suits(const Entity *subscription, const Rule *rule)
{
	if (subscription->is_stream && sbmsg_rule_sets_schedule(rule))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("a rule of stream \"%s\" cannot set sys.ScheduledEnqueueTimeUtc", subscription->path),
				 errhint("Use an ordinary subscription, or schedule the message when it is sent.")));
}

/* A stream may have a backlog that was waiting for this rule, so its consumers must look again. */
static void
add_rule(Store *store, const Entity *subscription, const RuleDefinition *rule)
{
	sbmsg_rule_insert(store, subscription, rule);
	if (subscription->is_stream)
		sbmsg_pending_note_reconfigured(subscription->id);
}

/*
 * Sets the $Default rule of a subscription that is being replaced.  Somebody may have dropped that
 * rule in favour of others, so a call that gives no filter or action does not bring it back.
 */
static void
replace_first_rule(Store *store, const Entity *subscription, const RuleDefinition *rule)
{
	RuleDefinition existing;

	if (sbmsg_rule_find(store, subscription, rule->name, &existing)
			? same_rule(&existing, rule)
			: same_rule(&(RuleDefinition){rule->name}, rule))
		return;
	sbmsg_rule_delete(store, subscription, rule->name);
	add_rule(store, subscription, rule);
}

/*
 * Makes a subscription with its first rule, if the caller manages the topic, and returns its path.
 * The topic's row stays locked until the transaction ends.  "created" is set to the subscription's
 * id, or to zero if it existed already.
 */
char *
sbmsg_define_subscription(Store *store, const char *topic, const char *name, const Settings *given,
						  const RuleDefinition *first_rule, IfExists if_exists, EntityId *created)
{
	EntityRow topic_row;
	EntityRow row = {.kind = KIND_SUBSCRIPTION};
	Entity subscription;
	const Rule *compiled;
	bool is_new;

	compiled = sbmsg_rule_compile(first_rule);
	do
	{
		find_row(store, topic, RIGHT_MANAGE, child_suffix("subscriptions", name), &topic_row,
				 false);
		require_kind(&topic_row, KIND_TOPIC);
		sbmsg_lifetime_require_ownership(store, decode_row(&topic_row));
		row.root = topic_row.id;
		row.path = sbmsg_path_for_new_subscription(topic_row.path, name);
	} while (!lock_topic(store, topic_row.id));

	is_new = define_entity(store, &row, given, if_exists);
	sbmsg_entity_decode(&row, &subscription);
	check_rule_suits(&subscription, compiled);
	if (is_new && subscription.is_stream)
		sbmsg_position_seek(store, &subscription, NEVER);
	if (is_new)
		sbmsg_rule_insert(store, &subscription, first_rule);
	else if (if_exists == IF_EXISTS_REPLACE)
		replace_first_rule(store, &subscription, first_rule);
	*created = is_new ? row.id : 0;
	return row.path;
}

/* Changes an entity's settings as sbmsg_configure_entity() does, if the caller manages it. */
void
sbmsg_define_alter(Store *store, const char *path, const Settings *given, const bool *reset)
{
	EntityRow row;

	do
		find_row(store, path, RIGHT_MANAGE, "", &row, false);
	while (!reconfigure(store, &row, given, reset));
}

/*
 * Replaces what an entity keeps for administration clients, which takes Manage.  "revise" changes
 * a copy of the latest row, and is called again if another transaction changes that meanwhile.
 */
void
sbmsg_define_revise(Store *store, const char *path, void (*revise)(EntityRow *row, Jsonb *given),
					Jsonb *given)
{
	EntityRow row;

	do
	{
		EntityRow before;

		find_row(store, path, RIGHT_MANAGE, "", &row, false);
		before = row;
		revise(&row, given);
		if (same_value(before.azure_options, row.azure_options) &&
			same_value(before.authorization_rules, row.authorization_rules))
			return;
		row.updated_at = store->now;
	} while (!sbmsg_entity_update(store, &row));
}

/*
 * Leaves the messages for the worker to purge.  Returns false if the row has changed since it was
 * read.
 */
static bool
drop_row(Store *store, const EntityRow *row)
{
	if (!sbmsg_entity_delete(store, row))
		return false;
	sbmsg_tombstone_insert(store, row->id);
	sbmsg_pending_note_dropped(row->id);
	return true;
}

static void
drop_subscriptions(Store *store, EntityId topic)
{
	List *subscriptions = sbmsg_entity_subscription_ids(store, topic);
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		EntityRow row;

		while (sbmsg_entity_row_by_id(store, *(EntityId *) lfirst(cell), &row) &&
			   !drop_row(store, &row))
			continue;
	}
	sbmsg_rule_delete_all(store, topic, ALL_SUBSCRIPTIONS);
}

/*
 * Drops an entity with its subscriptions and rules.  Returns false if the row has changed since it
 * was read.
 */
static bool
drop_with_dependents(Store *store, const EntityRow *row)
{
	if ((row->kind == KIND_SUBSCRIPTION && !lock_topic(store, row->root)) || !drop_row(store, row))
		return false;
	if (row->kind == KIND_TOPIC)
		drop_subscriptions(store, row->id);
	else if (row->kind == KIND_SUBSCRIPTION)
	{
		sbmsg_rule_delete_all(store, row->root, row->id);

		/* Its messages no longer count toward the topic's size. */
		sbmsg_pending_note_reconfigured(row->root);
	}
	return true;
}

/*
 * Drops an entity with its subscriptions and rules, if the caller manages it.  Its messages go
 * later, when the worker finds its tombstone.
 */
void
sbmsg_define_drop(Store *store, const char *path, bool if_exists)
{
	EntityRow row;

	while (find_row(store, path, RIGHT_MANAGE, "", &row, if_exists) &&
		   !drop_with_dependents(store, &row))
		continue;
}

/* As sbmsg_define_drop(), but checks no right, and does nothing if the entity is gone. */
void
sbmsg_define_drop_by_id(Store *store, EntityId id)
{
	EntityRow row;

	while (sbmsg_entity_row_by_id(store, id, &row) && !drop_with_dependents(store, &row))
		continue;
}

/*
 * A rule chooses among all of its topic's messages, so Listen on the subscription alone is not
 * enough.
 */
static void
check_may_change_rules(const EntityRow *subscription)
{
	Oid role = sbmsg_caller_role();

	if ((sbmsg_rights_by_id(role, subscription->id, subscription->root) & RIGHT_MANAGE) == 0 &&
		(sbmsg_rights_by_id(role, subscription->root, subscription->root) & RIGHT_LISTEN) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to change the rules of subscription \"%s\"", subscription->path),
				 errdetail("The right \"listen\" on its topic is needed, or \"manage\"."),
				 errhint("A role that manages the topic can grant that with sb.grant().")));
}

/* Finds the subscription whose rule is to change, and keeps it from being dropped. */
static bool
lock_subscription(Store *store, const char *path, const char *rule_name, Entity *subscription,
				  bool missing_ok)
{
	EntityRow row;

	do
	{
		if (!find_row(store, path, RIGHT_LISTEN, child_suffix("rules", rule_name), &row,
					  missing_ok))
			return false;
		require_kind(&row, KIND_SUBSCRIPTION);
		check_may_change_rules(&row);
	} while (!lock_topic(store, row.root) || !sbmsg_entity_row_by_id(store, row.id, &row));
	sbmsg_entity_decode(&row, subscription);
	sbmsg_last_use_touch(row.id);
	return true;
}

/*
 * Tells the caller if another rule already lets every message in.  To keep the cost of adding a
 * rule flat we examine only the first few, among which is the usual culprit, "$Default".
 */
static void
notice_if_pointless(Store *store, const Entity *subscription, const char *new_rule)
{
	RuleScan scan;
	RuleDefinition other;
	EntityId owner;

	sbmsg_rule_scan_open(&scan, store, subscription->root, subscription->id);
	for (int i = 0; i < MAX_RULES_EXAMINED && sbmsg_rule_scan_next(&scan, &owner, &other); i++)
	{
		if (other.action == NULL && other.correlation == NULL &&
			sbmsg_rule_matches_all(sbmsg_rule_compile(&other)))
		{
			ereport(NOTICE,
					(errmsg("rule \"%s\" has no effect while rule \"%s\" matches every message", new_rule, other.name),
					 errhint("Drop that one with sb.drop_rule('%s', '%s').", subscription->path, other.name)));
			break;
		}
	}
	sbmsg_rule_scan_close(&scan);
}

/*
 * Adds a rule to a subscription, if the rule is valid and the caller may.  The topic's row stays
 * locked until the transaction ends.
 */
void
sbmsg_define_rule(Store *store, const char *path, const RuleDefinition *rule, bool or_replace)
{
	Entity subscription;
	RuleDefinition existing;
	const Rule *compiled;

	sbmsg_path_check_rule_name(rule->name);
	compiled = sbmsg_rule_compile(rule);
	lock_subscription(store, path, rule->name, &subscription, false);
	check_rule_suits(&subscription, compiled);

	if (sbmsg_rule_find(store, &subscription, rule->name, &existing))
	{
		if (!or_replace)
			ereport(ERROR,
					(errcode(ERRCODE_SBMSG_ALREADY_EXISTS),
					 errmsg("rule \"%s\" of subscription \"%s\" already exists", existing.name, subscription.path),
					 errhint("Pass or_replace => true to replace it.")));
		sbmsg_rule_delete(store, &subscription, rule->name);
	}
	if (!sbmsg_rule_has_action(compiled) && !sbmsg_rule_matches_all(compiled))
		notice_if_pointless(store, &subscription, rule->name);
	add_rule(store, &subscription, rule);
}

/* Removes a rule, with the same right and the same lock as sbmsg_define_rule(). */
void
sbmsg_define_drop_rule(Store *store, const char *path, const char *name, bool if_exists)
{
	Entity subscription;

	sbmsg_path_check_rule_name(name);
	if (lock_subscription(store, path, name, &subscription, if_exists) &&
		!sbmsg_rule_delete(store, &subscription, name) && !if_exists)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_NOT_FOUND),
				 errmsg("rule \"%s\" of subscription \"%s\" does not exist", name, subscription.path),
				 errhint("The view sb.rules lists those that do.")));
}
