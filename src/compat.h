/*
 * compat.h
 *		Every difference between the supported PostgreSQL versions.  Older
 *		servers get the newest spelling.
 */
#ifndef SBMSG_COMPAT_H
#define SBMSG_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "sbmsg supports PostgreSQL 15 to 18"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#endif
