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

#if PG_VERSION_NUM < 160000
#include "catalog/namespace.h"
#include "mb/pg_wchar.h"

static inline bool
pg_unicode_to_server_noerror(pg_wchar code, unsigned char *result)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
	int encoding = GetDatabaseEncoding();
	int length;
	Oid conversion;

	if (!is_valid_unicode_codepoint(code))
		return false;
	length = pg_utf_mblen(unicode_to_utf8(code, utf8));
	if (length == 1 || encoding == PG_UTF8)
	{
		memcpy(result, utf8, length + 1);
		return true;
	}
	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	return OidIsValid(conversion) &&
		   pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding, utf8, length, result,
										 MAX_UNICODE_EQUIVALENT_STRING + 1, true) == length;
}
#endif

#if PG_VERSION_NUM < 170000
#include "common/jsonapi.h"

#define makeJsonLexContextCstringLen(lexer, json, length, encoding, need_escapes) \
	(*(lexer) = *makeJsonLexContextCstringLen(json, length, encoding, need_escapes))
#endif

#endif
