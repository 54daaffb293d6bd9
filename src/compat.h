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

#if PG_VERSION_NUM >= 170000
#include "common/unicode_case.h"
#include "common/unicode_category.h"
#else
#include <locale.h>
#include <wctype.h>
#ifdef LOCALE_T_IN_XLOCALE
#include <xlocale.h>
#endif

/* These servers have no Unicode tables; the C library's are the nearest. */
static inline locale_t
unicode_locale(void)
{
	static locale_t locale;

	if (locale == (locale_t) 0)
		locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t) 0);
	if (locale == (locale_t) 0)
		locale = newlocale(LC_CTYPE_MASK, "en_US.UTF-8", (locale_t) 0);
	if (locale == (locale_t) 0)
		elog(ERROR, "could not create locale \"C.UTF-8\": %m");
	return locale;
}

#define unicode_lowercase_simple(code) ((pg_wchar) towlower_l(code, unicode_locale()))
#define unicode_uppercase_simple(code) ((pg_wchar) towupper_l(code, unicode_locale()))
#define pg_u_isalpha(code) (iswalpha_l(code, unicode_locale()) != 0)
#define pg_u_isalnum(code, posix) (iswalnum_l(code, unicode_locale()) != 0)
#endif

#if PG_VERSION_NUM >= 170000
#define LockHeldByMeCompat(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define LockHeldByMeCompat(tag, mode) LockHeldByMe(tag, mode)
#endif

/* Private to aset.c, and needed only by the sanitized build's allocator. */
#if PG_VERSION_NUM >= 170000
#define AllocSetSize uint32
#else
#define AllocSetSize Size
#endif
#if PG_VERSION_NUM >= 160000
#define ALLOCSET_LEAST_CHUNK_LIMIT 0
#define AllocSetChunkLimitCanChange(context) true
#else
/* pfree() tells the two kinds of chunk apart by their rounded size. */
#define ALLOCSET_LEAST_CHUNK_LIMIT 8
#define AllocSetChunkLimitCanChange(context) ((context)->isReset)
#endif

/* These are macros, so that only their users need the headers involved. */
#if PG_VERSION_NUM >= 160000
#define ExecInsertIndexTuplesCompat(target, slot, executor, only_summarizing) \
	ExecInsertIndexTuples(target, slot, executor, false, false, NULL, NIL, only_summarizing)
#else
#define ExecInsertIndexTuplesCompat(target, slot, executor, only_summarizing) \
	ExecInsertIndexTuples(target, slot, executor, false, false, NULL, NIL)
#define TU_UpdateIndexes bool
#define TU_None false
#define TU_All true
#define member_can_set_role(member, role) is_member_of_role(member, role)
#define object_aclcheck(class, object, role, mode) \
	((class) == DatabaseRelationId	  ? pg_database_aclcheck \
	 : (class) == NamespaceRelationId ? pg_namespace_aclcheck \
									  : pg_proc_aclcheck)(object, role, mode)
#endif

#if PG_VERSION_NUM >= 170000
#define DSHASH_PLAIN_KEY_FUNCTIONS \
	.compare_function = dshash_memcmp, .hash_function = dshash_memhash, \
	.copy_function = dshash_memcpy
#else
#define DSHASH_PLAIN_KEY_FUNCTIONS \
	.compare_function = dshash_memcmp, .hash_function = dshash_memhash
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#define TransamVariables ShmemVariableCache
#endif

/*
 * Connects a background worker as a role that need not be allowed to log in.  Before 17 only a
 * parallel worker can, so we take the steps of ParallelWorkerMain().  The caller must then set
 * session_authorization, which looks up whether the role is a superuser.
 */
#if PG_VERSION_NUM >= 170000
#define HAVE_WORKERS_WITHOUT_LOGIN
#define BackgroundWorkerConnectWithoutLogin(database, role) \
	BackgroundWorkerInitializeConnectionByOid(database, role, BGWORKER_BYPASS_ROLELOGINCHECK)
#elif PG_VERSION_NUM >= 160007 || (PG_VERSION_NUM >= 150011 && PG_VERSION_NUM < 160000)
#define HAVE_WORKERS_WITHOUT_LOGIN
#define BackgroundWorkerConnectWithoutLogin(database, role) \
	do \
	{ \
		SetAuthenticatedUserId(role, false); \
		SetSessionAuthorization(role, false); \
		SetCurrentRoleId(InvalidOid, false); \
		InitializingParallelWorker = true; \
		BackgroundWorkerInitializeConnectionByOid(database, role, 0); \
		InitializingParallelWorker = false; \
	} while (0)
#else
#define BackgroundWorkerConnectWithoutLogin(database, role) \
	BackgroundWorkerInitializeConnectionByOid(database, role, 0)
#endif

#if PG_VERSION_NUM >= 180000
#define index_beginscan_compat(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, NULL, keys, 0)
#define SBMSG_NORETURN pg_noreturn
#else
#define index_beginscan_compat(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, keys, 0)
#define SBMSG_NORETURN pg_attribute_noreturn()
#endif

#endif
