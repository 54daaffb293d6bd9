/*
 * catalog.h
 *		Finds the extension's relations, and hears when they change.
 */
#ifndef SBMSG_STORAGE_CATALOG_H
#define SBMSG_STORAGE_CATALOG_H

/* Only this folder can look inside; see relations.h. */
typedef struct Catalog Catalog;

/* The first rises when some entity may have changed, and the second when all may have. */
extern uint64 sbmsg_catalog_changes;
extern uint64 sbmsg_catalog_reloads;

extern void sbmsg_catalog_init(void);
extern const Catalog *sbmsg_catalog_if_installed(void);
extern const Catalog *sbmsg_catalog(void);
extern bool sbmsg_catalog_is_replica(void);
extern char sbmsg_catalog_subscription_state(Oid table);
extern bool sbmsg_catalog_may_exist(void);
extern uint64 sbmsg_catalog_version(void);
extern void sbmsg_catalog_announce_change(void);
extern void sbmsg_catalog_announce_committed_change(void);
extern void sbmsg_catalog_announce_reload(void);

#endif
