/*
 * reaper.h
 *		Drops the entities that are idle, or have lost their connections.
 */
#ifndef SBMSG_REAPER_H
#define SBMSG_REAPER_H

#include "store/sweep.h"

extern bool sbmsg_reap(Store *store, const Entity *entity, Outlook *outlook);

#endif
