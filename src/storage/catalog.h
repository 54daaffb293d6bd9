/*
 * catalog.h
 *		Finds the extension's relations, and hears when they change.
 */
#ifndef SBMSG_STORAGE_CATALOG_H
#define SBMSG_STORAGE_CATALOG_H

typedef enum TableId
{
	TABLE_MESSAGE,
	TABLE_ENTITY,
	TABLE_RULE,
	TABLE_GRANT,
	TABLE_ACCESS_KEY,
	TABLE_ACCEPTED_ID,
	TABLE_TOMBSTONE,
	TABLE_BODY,
	TABLE_BODY_RELEASE
} TableId;

#define NUM_TABLES (TABLE_BODY_RELEASE + 1)

typedef enum IndexId
{
	INDEX_MESSAGE_NUMBER,
	INDEX_MESSAGE_TIMER,
	INDEX_MESSAGE_EXPIRY,
	INDEX_MESSAGE_BODY,
	INDEX_MESSAGE_SESSION,
	INDEX_ENTITY_ID,
	INDEX_ENTITY_PATH,
	INDEX_ENTITY_TOPIC,
	INDEX_ENTITY_FORWARD,
	INDEX_ENTITY_DEAD_FORWARD,
	INDEX_RULE,
	INDEX_GRANT,
	INDEX_ACCESS_KEY,
	INDEX_ACCEPTED_ID,
	INDEX_ACCEPTED_TIME,
	INDEX_TOMBSTONE,
	INDEX_BODY,
	INDEX_BODY_RELEASE
} IndexId;

#define NUM_INDEXES (INDEX_BODY_RELEASE + 1)

typedef struct Catalog
{
	Oid tables[NUM_TABLES];
	Oid indexes[NUM_INDEXES];
	Oid entity_ids;		  /* sequence */
	Oid sequence_numbers; /* sequence */
	Oid entities_view;
	bool is_subscribed; /* logical replication writes to some of the tables */
} Catalog;

/* Rise when some entity may have changed, and when all may have. */
extern uint64 sbmsg_definition_changes;
extern uint64 sbmsg_definition_reloads;

extern void sbmsg_catalog_init(void);
extern const Catalog *sbmsg_catalog_if_installed(void);
extern const Catalog *sbmsg_catalog(void);
extern bool sbmsg_is_replica(void);
extern char sbmsg_subscription_state(Oid table);
extern bool sbmsg_catalog_may_exist(void);
extern uint64 sbmsg_catalog_version(void);
extern TableId sbmsg_index_table(IndexId index);
extern void sbmsg_catalog_announce_change(void);
extern void sbmsg_catalog_announce_reload(void);

#endif
