/*
 * define.h
 *		Creating, altering and dropping entities and rules.
 */
#ifndef SBMSG_ENTITY_DEFINE_H
#define SBMSG_ENTITY_DEFINE_H

#include "rules/rule_types.h"
#include "storage/entity.h"

typedef enum IfExists
{
	IF_EXISTS_FAIL,
	IF_EXISTS_KEEP,
	IF_EXISTS_REPLACE
} IfExists;

/* In "given" settings, null means that the caller did not give one. */
extern char *sbmsg_define_destination(Store *store, EntityKind kind, const char *name,
									  const Settings *given, IfExists if_exists);
extern char *sbmsg_define_subscription(Store *store, const char *topic, const char *name,
									   const Settings *given, const RuleDefinition *first_rule,
									   IfExists if_exists, EntityId *created);
extern void sbmsg_define_alter(Store *store, const char *path, const Settings *given,
							   const bool *reset);
extern void sbmsg_define_revise(Store *store, const char *path,
								void (*revise)(EntityRow *row, Jsonb *given), Jsonb *given);
extern void sbmsg_define_drop(Store *store, const char *path, bool if_exists);
extern void sbmsg_define_drop_by_id(Store *store, EntityId id);

extern void sbmsg_define_rule(Store *store, const char *path, const RuleDefinition *rule,
							  bool or_replace);
extern void sbmsg_define_drop_rule(Store *store, const char *path, const char *name,
								   bool if_exists);

#endif
