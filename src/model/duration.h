/*
 * duration.h
 *		Durations to and from intervals and text.
 */
#ifndef SBMSG_MODEL_DURATION_H
#define SBMSG_MODEL_DURATION_H

#include "clock.h"

/* No longer text is read as a duration. */
#define MAX_DURATION_SPELLING 255

extern bool sbmsg_duration_measure(const Interval *interval, Duration *duration);
extern Duration sbmsg_duration_from_interval(const char *name, Datum interval, Duration min,
											 Duration max);
extern Datum sbmsg_duration_to_interval(Duration duration);

extern bool sbmsg_duration_parse(const char *spelling, Interval *interval);
extern char *sbmsg_duration_print(Duration duration);

#endif
