/*
 * entry.h
 *		What every SQL-callable function begins with.
 */
#ifndef SBMSG_ENTRY_H
#define SBMSG_ENTRY_H

#include "fmgr.h"
#include "utils/array.h"

#include "broker/call.h"
#include "rules/content.h"

extern void sbmsg_enter_reading(void);
extern void sbmsg_enter_writing(const char *function);

extern Datum sbmsg_required(FunctionCallInfo fcinfo, int argument, const char *name);
extern char *sbmsg_required_string(FunctionCallInfo fcinfo, int argument, const char *name);
extern char *sbmsg_optional_string(FunctionCallInfo fcinfo, int argument);
extern void *sbmsg_optional_varlena(FunctionCallInfo fcinfo, int argument);
extern Duration sbmsg_lock_duration_argument(FunctionCallInfo fcinfo, int argument);
extern Duration sbmsg_wait_argument(FunctionCallInfo fcinfo, int argument, const char *function);
extern Properties sbmsg_properties_arguments(FunctionCallInfo fcinfo, int first_argument);
extern int sbmsg_array_elements(ArrayType *array, const char *name, Datum **elements, bool **nulls);
extern int sbmsg_sorted_numbers(ArrayType *array, int64 **numbers);
extern void sbmsg_report_both_given(const char *one, const char *other);

#endif
