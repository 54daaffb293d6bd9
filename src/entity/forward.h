/*
 * forward.h
 *		Which entity a forward may lead to.
 */
#ifndef SBMSG_ENTITY_FORWARD_H
#define SBMSG_ENTITY_FORWARD_H

#include "storage/entity.h"

extern const Entity *sbmsg_forward_destination(Store *store, const Entity *source,
											   Subqueue subqueue, bool *is_suspended);
extern bool sbmsg_forward_setters_differ(Store *store, const EntityRow *source,
										 const Settings *given);
extern void sbmsg_forward_record_setters(Store *store, const EntityRow *source,
										 const Settings *given);
extern void sbmsg_forward_adopt_sources(Store *store, const EntityRow *destination);

#endif
