/*
 * configure.h
 *		Works out an entity's new settings, and refuses those that do not fit.
 */
#ifndef SBMSG_CONFIGURE_H
#define SBMSG_CONFIGURE_H

#include "store/entity.h"

extern void sbmsg_configure(Store *store, EntityRow *row, const Settings *given, const bool *reset);
extern void sbmsg_check_fixed_settings(const EntityRow *row, const Settings *before);

#endif
