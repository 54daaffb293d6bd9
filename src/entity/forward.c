/*
 * forward.c
 *		Which entity a forward may lead to.
 *
 * A forward lets everybody who can send to its source reach its destination, so it
 * is set by a role that manages both.  It names the destination by path, and that
 * may be dropped and made again, perhaps by somebody else for another purpose.  So a
 * source also keeps the destination's id, and who set the forward.  It follows the
 * path to another entity only if that role manages the new one too.  Otherwise it is
 * suspended, and acts as if the destination were missing.
 *
 * Release 0.1.0 stored neither.  Such a forward has the id zero, and leads to what
 * is at its path until that is made again.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"

#include "auth/caller.h"
#include "auth/rights.h"
#include "entity/forward.h"
#include "storage/cache.h"

/* What a source may have in place of its destination's id. */
#define ANY_DESTINATION 0	/* release 0.1.0 set the forward */
#define NO_DESTINATION (-1) /* the forward was suspended when its destination was made again */

static bool
manages(Oid role, EntityId id, EntityId root)
{
	return (sbmsg_rights_by_id(role, id, root) & RIGHT_MANAGE) != 0;
}

static bool
setter_manages(Store *store, EntityId source, Subqueue subqueue, EntityId destination)
{
	Oid setter = sbmsg_grant_find_setter(store, source, sbmsg_forward_setting(subqueue));

	return OidIsValid(setter) && manages(setter, destination, destination);
}

/*
 * Returns the entity to which a subqueue, which must have a forward, sends its messages.  Returns
 * NULL if there is no such entity or the forward is suspended. *is_suspended tells which, unless
 * that pointer is NULL.
 */
const Entity *
sbmsg_forward_destination(Store *store, const Entity *source, Subqueue subqueue, bool *is_suspended)
{
	const Entity *destination =
		sbmsg_cache_entity_by_path(store, sbmsg_forward_target(source, subqueue));
	EntityId meant = source->forward_ids[subqueue];
	bool is_refused = destination != NULL && meant != destination->id && meant != ANY_DESTINATION &&
					  !setter_manages(store, source->id, subqueue, destination->id);

	if (is_suspended != NULL)
		*is_suspended = is_refused;
	return is_refused ? NULL : destination;
}

/*
 * An administrator is recorded as the database's owner, a role that a dump can name on any server.
 */
static Oid
calling_setter(void)
{
	return sbmsg_rights_is_administrator(sbmsg_caller_role()) ? ROLE_PG_DATABASE_OWNER
															  : sbmsg_caller_role();
}

/*
 * Does the caller give a forward that somebody else was the last to set?  If so, the source must be
 * written even though its settings are the same.
 */
bool
sbmsg_forward_setters_differ(Store *store, const EntityRow *source, const Settings *given)
{
	for (int subqueue = 0; subqueue < NUM_FORWARDS; subqueue++)
	{
		SettingId setting = sbmsg_forward_setting(subqueue);

		if (!given->values[setting].isnull &&
			sbmsg_grant_find_setter(store, source->id, setting) != calling_setter())
			return true;
	}
	return false;
}

/*
 * Stores the caller as the setter of the forwards that were given, and forgets the setters of those
 * that have ended.  Call after writing the source's row, whose lock keeps other setters out.
 */
void
sbmsg_forward_record_setters(Store *store, const EntityRow *source, const Settings *given)
{
	for (int subqueue = 0; subqueue < NUM_FORWARDS; subqueue++)
	{
		SettingId setting = sbmsg_forward_setting(subqueue);

		if (!given->values[setting].isnull)
			sbmsg_grant_replace_setter(store, source->id, setting, calling_setter());
		else if (source->settings.values[setting].isnull)
			sbmsg_grant_replace_setter(store, source->id, setting, InvalidOid);
	}
}

/*
 * Release 0.1.0 did not record who set a forward, but it was somebody who manages the source.  So
 * ask whether all of those manage the destination.  Whoever manages the namespace does.
 */
static bool
any_setter_would_manage(Store *store, const EntityRow *source, EntityId destination)
{
	List *managers = list_concat(sbmsg_grant_list_roles(store, source->id, RIGHT_MANAGE),
								 sbmsg_grant_list_roles(store, source->root, RIGHT_MANAGE));
	ListCell *cell;

	foreach(cell, managers)
	{
		if (!manages(lfirst_oid(cell), destination, destination))
			return false;
	}
	return true;
}

/*
 * Resumes or suspends one forward to the path of a new entity.  Returns false if the source's row
 * has changed since it was read.
 */
static bool
adopt_source(Store *store, EntityRow *source, Subqueue subqueue, const EntityRow *destination)
{
	SettingId setting = sbmsg_forward_setting(subqueue);
	const char *path = sbmsg_setting_text(&source->settings, setting);
	EntityId *meant = &source->forward_ids[subqueue];
	bool resumes;

	if (path == NULL || strcmp(path, destination->path) != 0)
		return true;

	/*
	 * The new entity would get the source's messages.  Without this check, whoever may create
	 * entities could capture those of any source whose destination is missing.
	 */
	if (!manages(sbmsg_caller_role(), source->id, source->root))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to create \"%s\"", path),
				 errdetail("An entity that you do not manage forwards to this path."),
				 errhint("Choose another name.")));

	resumes = *meant == ANY_DESTINATION
				  ? any_setter_would_manage(store, source, destination->id)
				  : setter_manages(store, source->id, subqueue, destination->id);
	if (*meant != ANY_DESTINATION || !resumes)
	{
		*meant = resumes ? destination->id : NO_DESTINATION;
		if (!sbmsg_entity_update(store, source))
			return false;
	}

	if (resumes)
		ereport(NOTICE, (errmsg("\"%s\" resumes forwarding to \"%s\"", source->path, path)));
	else
		ereport(WARNING,
				(errmsg("\"%s\" does not resume forwarding to \"%s\"", source->path, path),
				 errdetail("The role that set the forward does not manage the new entity."),
				 errhint("To resume it, call sb.alter_entity('%s', %s => '%s').",
						 source->path, sbmsg_settings[setting].name, path)));
	return true;
}

/*
 * Decides which forwards to the path of a new queue or topic resume, and tells the caller.  Raises
 * an error if the caller does not manage one of their sources.  The creator's grant must have been
 * stored.
 */
void
sbmsg_forward_adopt_sources(Store *store, const EntityRow *destination)
{
	for (int subqueue = 0; subqueue < NUM_FORWARDS; subqueue++)
	{
		List *sources = sbmsg_entity_source_ids(store, subqueue, destination->path);
		ListCell *cell;

		foreach(cell, sources)
		{
			EntityRow source;

			while (sbmsg_entity_row_by_id(store, *(EntityId *) lfirst(cell), &source) &&
				   !adopt_source(store, &source, subqueue, destination))
				continue;
		}
	}
}
