/*
 * data.h
 *		Passing values to Proton.
 */
#ifndef SBMSG_GATEWAY_DATA_H
#define SBMSG_GATEWAY_DATA_H

#include <proton/codec.h>
#include <proton/condition.h>

#include "base/failure.h"

/* Begins a map, and leaves the value of its only key to be put. */
extern void data_put_map_key(pn_data_t *data, const char *symbol);

extern void condition_set(pn_condition_t *condition, const Failure *failure);

#endif
