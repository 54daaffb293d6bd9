/*
 * arguments.h
 *		Reading the arguments of a SQL-callable function.
 */
#ifndef SBMSG_API_ARGUMENTS_H
#define SBMSG_API_ARGUMENTS_H

#include "fmgr.h"
#include "utils/array.h"

#include "clock.h"
#include "model/content.h"

extern NullableDatum sbmsg_argument(FunctionCallInfo fcinfo, const char *name);
extern Oid sbmsg_argument_type(FunctionCallInfo fcinfo, const char *name);
extern Datum sbmsg_required(FunctionCallInfo fcinfo, const char *name);
extern char *sbmsg_required_string(FunctionCallInfo fcinfo, const char *name);
extern char *sbmsg_optional_string(FunctionCallInfo fcinfo, const char *name);
extern void *sbmsg_optional_varlena(FunctionCallInfo fcinfo, const char *name);

extern Duration sbmsg_lock_duration_argument(FunctionCallInfo fcinfo);
extern Duration sbmsg_wait_argument(FunctionCallInfo fcinfo, const char *function);
extern Properties sbmsg_properties_arguments(FunctionCallInfo fcinfo);
extern int sbmsg_array_elements(ArrayType *array, const char *name, Datum **elements, bool **nulls);
extern int sbmsg_sorted_numbers(ArrayType *array, int64 **numbers);
extern void sbmsg_report_both_given(const char *one, const char *other);

#endif
