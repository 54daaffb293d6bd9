/*
 * quota.h
 *		Enforces max_size_bytes.
 */
#ifndef SBMSG_QUOTA_H
#define SBMSG_QUOTA_H

#include "compat.h"
#include "store/entity.h"

extern bool sbmsg_quota_admits(Store *store, const Entity *entity, int64 bytes);
SBMSG_NORETURN extern void sbmsg_report_full(const Entity *entity);

#endif
