/*
 * document.c
 *		Turns a topology document as people save it into JSON as PostgreSQL parses it.
 *
 * A byte-order mark, comments, trailing commas and indentation are removed.  Line ends stay, so the
 * parser's line numbers are those of the file.  Whatever else is wrong with the syntax is left for
 * the parser to report.
 *
 * The document is then read in SQL, at many times its own size in memory.  So all its limits are
 * checked here first, in one pass.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/detoast.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/document.h"
#include "compat.h"
#include "rules/json.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* An export of 100,000 queues fits these, even after jsonb_pretty(). */
#define MAX_MEBIBYTES 32
#define MAX_VALUES 1500000
#define MAX_DEPTH 32

/* This admits the longest property, even if each of its bytes is written as an escape. */
#define MAX_STRING_KIBIBYTES 256

#define SPLIT_HINT "Split it, and apply the parts in one transaction."

static int
line_of(const char *json, const char *position)
{
	int line = 1;

	for (; json < position; json++)
		line += *json == '\n';
	return line;
}

/* Returns the closing quote, or the last byte if there is none. */
static char *
end_of_string(char *next)
{
	while (next[1] != '\0' && *++next != '"')
	{
		if (next[0] == '\\' && next[1] != '\0')
			next++;
	}
	return next;
}

/* Returns the first byte after the comment. */
static char *
end_of_comment(const char *json, char *start)
{
	if (start[1] == '/')
		return start + strcspn(start, "\r\n");

	for (char *next = start + 2; *next != '\0'; next++)
	{
		if (next[0] == '*' && next[1] == '/')
			return next + 2;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("line %d: comment is not closed", line_of(json, start)),
			 errhint("End it with \"*/\".")));
}

static void
blank(char *start, const char *end)
{
	for (; start < end; start++)
	{
		if (*start != '\n')
			*start = ' ';
	}
}

static char *
end_of_checked_string(const char *json, char *start)
{
	char *end = end_of_string(start);

	if (end - start - 1 > (ptrdiff_t) MAX_STRING_KIBIBYTES * 1024)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("line %d: string is longer than %d KiB", line_of(json, start), MAX_STRING_KIBIBYTES),
				 errhint("No name, setting or rule is so long. Look for a missing quote.")));
	return end;
}

/* Returns the last byte of the number. */
static char *
end_of_checked_number(const char *json, char *start)
{
	if (sbmsg_json_token_is_long_number(start))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("line %d: number has too many digits", line_of(json, start)),
				 errhint(NUMBER_DIGITS_HINT)));
	return start + strspn(start + 1, "0123456789.eE+-");
}

/* Overwrites what JSON does not allow with spaces, and checks the limits.  Takes UTF-8. */
static void
blank_extras(char *json)
{
	char *trailing_comma = NULL; /* the last token, if it is a comma after a value */
	bool after_value = false;
	int depth = 0;
	int values = 0;

	if (strncmp(json, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		blank(json, json + strlen(BYTE_ORDER_MARK));

	for (char *next = json; *next != '\0'; next++)
	{
		CHECK_FOR_INTERRUPTS();
		if (next[0] == '/' && (next[1] == '/' || next[1] == '*'))
			blank(next, end_of_comment(json, next));
		if (strchr(" \t\r\n", *next) != NULL)
			continue;

		/* Each member or element comes after one of these. */
		if (strchr("{[,", *next) != NULL && ++values > MAX_VALUES)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("document has more than %d values", MAX_VALUES),
					 errhint(SPLIT_HINT)));
		if ((*next == '{' || *next == '[') && ++depth > MAX_DEPTH)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("line %d: document is nested too deeply", line_of(json, next)),
					 errhint("No topology needs more than %d levels.", MAX_DEPTH)));
		if (*next == '}' || *next == ']')
		{
			depth--;
			if (trailing_comma != NULL)
				*trailing_comma = ' ';
		}
		trailing_comma = *next == ',' && after_value ? next : NULL;
		after_value = strchr("{[,:", *next) == NULL;
		if (*next == '"')
			next = end_of_checked_string(json, next);
		else if (isdigit((unsigned char) *next))
			next = end_of_checked_number(json, next);
	}
}

/* Keeps only the first space of each run outside strings.  Returns the new length. */
static int
squeeze_spaces(char *json)
{
	char *kept = json;

	for (char *next = json; *next != '\0'; next++)
	{
		size_t length = *next == '"' ? end_of_string(next) - next + 1 : 1;

		if (*next == ' ' && kept > json && (kept[-1] == ' ' || kept[-1] == '\n'))
			continue;
		memmove(kept, next, length);
		kept += length;
		next += length - 1;
	}
	*kept = '\0';
	return (int) (kept - json);
}

static void
check_size(Size bytes)
{
	if (bytes > (Size) MAX_MEBIBYTES * 1024 * 1024)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("document is larger than %d MiB", MAX_MEBIBYTES),
				 errhint(SPLIT_HINT)));
}

/*
 * Takes a document of the converter's type, of which bytea is read as UTF-8, and returns JSON in
 * the database's encoding.  Raises an error if the document is past a limit.
 */
text *
sbmsg_document_to_json(const BodyConverter *converter, Datum document)
{
	struct varlena *given;
	char *json;
	int length;

	if (converter->is_jsonb || !converter->converts)
		check_size(toast_raw_datum_size(document) - VARHDRSZ);
	if (converter->is_jsonb)
		check_size(sbmsg_json_least_digits(DatumGetJsonbP(document)));
	given = sbmsg_body_convert(converter, document);
	length = (int) VARSIZE_ANY_EXHDR(given);
	check_size(length);

	/*
	 * A comment may be in any encoding, so the text is verified only once comments are gone.  But a
	 * zero byte would cut it short before that, and must fail here.
	 */
	if (memchr(VARDATA_ANY(given), '\0', length) != NULL)
		pg_verify_mbstr(PG_UTF8, VARDATA_ANY(given), length, false);
	json = pnstrdup(VARDATA_ANY(given), length);
	if (!converter->is_binary)
		json = pg_server_to_any(json, length, PG_UTF8);
	blank_extras(json);
	length = squeeze_spaces(json);
	return cstring_to_text(pg_any_to_server(json, length, PG_UTF8));
}
