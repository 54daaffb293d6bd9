/*
 * body.h
 *		Turns a value of any SQL type into a message body.
 *
 * Private to this folder.
 */
#ifndef SBMSG_API_BODY_H
#define SBMSG_API_BODY_H

#include "fmgr.h"

typedef struct BodyConverter
{
	Oid type;
	bool is_binary;
	bool is_json;
	bool is_jsonb;
	bool converts;		  /* otherwise the value is the body */
	bool returns_cstring; /* rather than text */
	FmgrInfo function;
} BodyConverter;

extern const BodyConverter *sbmsg_body_converter(FunctionCallInfo fcinfo, Oid type);
extern struct varlena *sbmsg_body_convert(const BodyConverter *converter, Datum value);

#endif
