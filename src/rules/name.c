/*
 * name.c
 *		Property names, which ignore letter case.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "compat.h"
#include "rules/name.h"

/* By way of upper case, so that both of Greek's small sigmas become one. */
static char *
fold_utf8(const char *name)
{
	StringInfoData folded;

	initStringInfo(&folded);
	for (const unsigned char *cursor = (const unsigned char *) name; *cursor != '\0';
		 cursor += pg_utf_mblen(cursor))
	{
		unsigned char letter[MAX_MULTIBYTE_CHAR_LEN];

		unicode_to_utf8(unicode_lowercase_simple(unicode_uppercase_simple(utf8_to_unicode(cursor))),
						letter);
		appendBinaryStringInfo(&folded, (char *) letter, pg_utf_mblen(letter));
	}
	return folded.data;
}

/* The database's locale is consulted only where Unicode cannot be. */
static char *
fold(const char *spelling, int length)
{
	char *ascii_folded = asc_tolower(spelling, length);
	char *folded;

	if (pg_is_ascii(ascii_folded))
		return ascii_folded;
	if (GetDatabaseEncoding() == PG_UTF8)
		folded = fold_utf8(ascii_folded);
	else
		folded = str_tolower(ascii_folded, length, DEFAULT_COLLATION_OID);
	pfree(ascii_folded);
	return folded;
}

/* Returns a name with the hash of its folded form.  It points to the spelling, which must last. */
PropertyName
sbmsg_name_make(const char *spelling, int length)
{
	char *folded = fold(spelling, length);
	uint64 hash = hash_bytes_extended((unsigned char *) folded, (int) strlen(folded), 0);

	pfree(folded);
	return (PropertyName){.spelling = spelling, .length = length, .hash = hash};
}

/* Are two names the same but for letter case? */
bool
sbmsg_names_match(const PropertyName *left, const PropertyName *right)
{
	char *left_folded;
	char *right_folded;
	bool match;

	if (left->hash != right->hash)
		return false;
	left_folded = fold(left->spelling, left->length);
	right_folded = fold(right->spelling, right->length);
	match = strcmp(left_folded, right_folded) == 0;
	pfree(left_folded);
	pfree(right_folded);
	return match;
}
