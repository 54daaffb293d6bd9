/*
 * plain_json.c
 *		Turns JSON as people save it into JSON as PostgreSQL parses it.
 *
 * A byte-order mark, comments and trailing commas are overwritten with spaces,
 * so the parser's line numbers are those of the file.  Whatever else is wrong
 * is left for the parser to report.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/plain_json.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define MAX_DEPTH 32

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

/* Works in place, on UTF-8. */
void
sbmsg_document_make_plain(char *json)
{
	char *trailing_comma = NULL; /* the last token, if it is a comma after a value */
	bool after_value = false;
	int depth = 0;

	if (strncmp(json, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		blank(json, json + strlen(BYTE_ORDER_MARK));

	for (char *next = json; *next != '\0'; next++)
	{
		CHECK_FOR_INTERRUPTS();
		if (next[0] == '/' && (next[1] == '/' || next[1] == '*'))
			blank(next, end_of_comment(json, next));
		if (strchr(" \t\r\n", *next) != NULL)
			continue;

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
			next = end_of_string(next);
	}
}
