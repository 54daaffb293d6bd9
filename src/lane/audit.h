/*
 * audit.h
 *		Checks the lanes against the message table.
 */
#ifndef SBMSG_LANE_AUDIT_H
#define SBMSG_LANE_AUDIT_H

#include "model/entity.h"
#include "storage/table.h"

extern int64 sbmsg_lanes_audit(Store *store, const Entity *entity);

#endif
