/*
 * entity.h
 *		The rows of the entity table.
 */
#ifndef SBMSG_STORAGE_ENTITY_H
#define SBMSG_STORAGE_ENTITY_H

#include "utils/jsonb.h"

#include "model/settings.h"
#include "storage/table.h"

/* A copy of one version of a row. */
typedef struct EntityRow
{
	EntityId id;
	EntityId root;
	EntityKind kind;
	char *path;
	TimestampTz created_at;
	TimestampTz updated_at;
	Settings settings;
	EntityId forward_ids[NUM_FORWARDS];
	Jsonb *azure_options;		/* these two are NULL for none */
	Jsonb *authorization_rules; /* see auth/authorization.c */
	bool has_start;				/* these two are as in Entity */
	TimestampTz start_at;
	ItemPointerData tid;
	TransactionId xmin;
} EntityRow;

extern bool sbmsg_entity_row_by_id(Store *store, EntityId id, EntityRow *row);
extern bool sbmsg_entity_row_by_path(Store *store, const char *path, EntityRow *row);
extern bool sbmsg_entity_is_being_changed(Store *store, EntityId id);
extern List *sbmsg_entity_subscription_ids(Store *store, EntityId topic);
extern EntityId sbmsg_entity_next_subscription_id(Store *store, EntityId topic, EntityId after);
extern List *sbmsg_entity_source_ids(Store *store, Subqueue subqueue, const char *destination);
extern void sbmsg_entity_decode(const EntityRow *row, Entity *entity);

extern bool sbmsg_entity_insert(Store *store, EntityRow *row);
extern bool sbmsg_entity_update(Store *store, const EntityRow *row);
extern bool sbmsg_entity_delete(Store *store, const EntityRow *row);

#endif
