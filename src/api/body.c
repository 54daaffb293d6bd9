/*
 * body.c
 *		Turns a value of any SQL type into a message body.
 *
 * A cast may be the caller's own code, which may call sbmsg in turn, so bodies
 * are converted before the tables are opened.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "api/body.h"

/* Only built-in casts, such as boolean's: others would need a privilege check. */
static Oid
text_function(Oid type, bool *returns_cstring)
{
	Oid function;
	bool is_varlena;

	*returns_cstring = false;
	if (type_is_rowtype(type))
		return F_ROW_TO_JSON_RECORD;
	if (find_coercion_pathway(TEXTOID, type, COERCION_EXPLICIT, &function) == COERCION_PATH_FUNC &&
		function < FirstGenbkiObjectId)
		return function;
	*returns_cstring = true;
	getTypeOutputInfo(type, &function, &is_varlena);
	return function;
}

/* The converter is cached with the calling function. */
const BodyConverter *
sbmsg_body_converter(FunctionCallInfo fcinfo, Oid type)
{
	BodyConverter *converter = fcinfo->flinfo->fn_extra;
	Oid base;

	if (converter != NULL && converter->type == type)
		return converter;
	if (!OidIsValid(type))
		elog(ERROR, "could not determine the type of the message body");

	base = getBaseType(type);
	converter = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(BodyConverter));
	converter->type = type;
	converter->is_binary = base == BYTEAOID;
	converter->is_json = base == JSONOID || base == JSONBOID || type_is_rowtype(base);
	converter->converts = base != TEXTOID && base != VARCHAROID && base != JSONOID && base != BYTEAOID;
	if (converter->converts)
		fmgr_info_cxt(text_function(base, &converter->returns_cstring), &converter->function, fcinfo->flinfo->fn_mcxt);
	fcinfo->flinfo->fn_extra = converter;
	return converter;
}

struct varlena *
sbmsg_body_convert(const BodyConverter *converter, Datum value)
{
	if (converter->converts)
		value = FunctionCall1(unconstify(FmgrInfo *, &converter->function), value);
	if (converter->returns_cstring)
		return cstring_to_text(DatumGetCString(value));
	return PG_DETOAST_DATUM_PACKED(value);
}
