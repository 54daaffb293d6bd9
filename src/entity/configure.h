/*
 * configure.h
 *		Works out an entity's new settings, and refuses those that do not fit.
 *
 * Private to this folder.
 */
#ifndef SBMSG_ENTITY_CONFIGURE_H
#define SBMSG_ENTITY_CONFIGURE_H

#include "storage/entity.h"

extern void sbmsg_configure_entity(Store *store, EntityRow *row, const Settings *given,
								   const bool *reset);
extern void sbmsg_configure_check_fixed(const EntityRow *row, const Settings *before);

#endif
