/*
 * duration.h
 *		Durations as Azure writes them, in microseconds.
 */
#ifndef SBMSG_GATEWAY_DURATION_H
#define SBMSG_GATEWAY_DURATION_H

#include "base/bytes.h"

/* Any duration from .NET's longest up. */
#define DURATION_NEVER INT64_MAX

/* Reads ISO 8601, without a sign. */
extern bool duration_parse(const char *text, int64_t *duration);

/* Of an interval in PostgreSQL's binary format, which must not be negative. */
extern int64_t duration_of_interval(Bytes interval);

/* Returns a new string in ISO 8601, with no unit above the day. */
extern char *duration_text(int64_t duration);

#endif
