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
#include "errors.h"
#include "model/settings.h"
#include "rules/json.h"

/* A number takes 12 bytes or more in jsonb and prints as under 150 kB, so this much always fits. */
#define SURELY_PRINTABLE_BYTES 8192

/*
 * Returns the function that turns a type into text.  Of casts we take only the built-in ones, such
 * as boolean's, since others would need a check of privileges.
 */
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

/*
 * Returns the converter for a type.  It is cached in the calling function's fn_extra, which that
 * function must not use for anything else.
 */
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
	converter->is_jsonb = base == JSONBOID;
	converter->converts =
		base != TEXTOID && base != VARCHAROID && base != JSONOID && base != BYTEAOID;
	if (converter->converts)
		fmgr_info_cxt(text_function(base, &converter->returns_cstring), &converter->function,
					  fcinfo->flinfo->fn_mcxt);
	fcinfo->flinfo->fn_extra = converter;
	return converter;
}

/* A few kilobytes of jsonb can print as a gigabyte, so we measure its numbers before we print. */
static Jsonb *
printable_jsonb(Datum value)
{
	Jsonb *json = DatumGetJsonbP(value);

	if (VARSIZE(json) > SURELY_PRINTABLE_BYTES && sbmsg_json_least_digits(json) > MAX_MESSAGE_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_TOO_LARGE),
				 errmsg("message is too large"),
				 errdetail("Written out, the numbers in its body take more than %d bytes.", MAX_MESSAGE_BYTES),
				 errhint("Send the body as json or text, which keep a number's exponent.")));
	return json;
}

/*
 * Returns the body for a value that is not null.  It may be the value itself, with a short header.
 * This may run the user's own code, so no store may be open.
 */
struct varlena *
sbmsg_body_convert(const BodyConverter *converter, Datum value)
{
	if (converter->is_jsonb)
		value = JsonbPGetDatum(printable_jsonb(value));
	if (converter->converts)
		value = FunctionCall1(unconstify(FmgrInfo *, &converter->function), value);
	if (converter->returns_cstring)
		return cstring_to_text(DatumGetCString(value));
	return PG_DETOAST_DATUM_PACKED(value);
}
