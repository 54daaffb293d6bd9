/*
 * like.c
 *		The LIKE operator.
 *
 * On a mismatch only the latest % takes another character: whatever an
 * earlier one could absorb, the latest can too.  So there is no recursion,
 * and the work is at most the product of the two lengths.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "rules/like.h"

static inline int
character_length(const char *character)
{
	return IS_HIGHBIT_SET(*character) ? pg_encoding_mblen(GetDatabaseEncoding(), character) : 1;
}

/* Is the character at "cursor" the one given? */
static inline bool
is_character(const char *cursor, const char *character, int length)
{
	return *cursor == *character &&
		   (length == 1 || (character_length(cursor) == length && memcmp(cursor, character, length) == 0));
}

static inline bool
is_escape(const char *cursor, Value escape)
{
	return escape.kind != VALUE_NULL && is_character(cursor, escape.bytes, escape.length);
}

/* Why the pattern cannot be used, or NULL. */
const char *
sbmsg_like_problem(Value pattern, Value escape)
{
	const char *end = pattern.bytes + pattern.length;

	if (escape.kind == VALUE_NULL)
		return NULL;
	if (escape.length == 0 || character_length(escape.bytes) != escape.length)
		return "ESCAPE must be one character";

	for (const char *cursor = pattern.bytes; cursor < end; cursor += character_length(cursor))
	{
		if (!is_escape(cursor, escape))
			continue;
		cursor += escape.length;
		if (cursor == end)
			return "LIKE pattern ends with its escape character";
	}
	return NULL;
}

/* An upper bound on what sbmsg_like spends. */
int64
sbmsg_like_most_work(int string_length, Value pattern)
{
	return (int64) (string_length + 3) * (pattern.length + 1);
}

bool
sbmsg_like(Evaluation *evaluation, Value string, Value pattern, Value escape)
{
	const char *problem = sbmsg_like_problem(pattern, escape);
	const char *text = string.bytes;
	const char *text_end = text + string.length;
	const char *wanted = pattern.bytes;
	const char *wanted_end = wanted + pattern.length;
	const char *retry_text = NULL;	 /* where the latest % stopped absorbing */
	const char *retry_wanted = NULL; /* what follows that % */
	int64 steps = pattern.length;

	if (problem != NULL)
	{
		sbmsg_fail(evaluation, "%s", problem);
		return false;
	}

	while (wanted < wanted_end || text < text_end)
	{
		steps++;
		if (wanted < wanted_end)
		{
			bool is_escaped = is_escape(wanted, escape);
			const char *character = wanted + (is_escaped ? escape.length : 0);
			int length = character_length(character);

			if (!is_escaped && *character == '%')
			{
				retry_wanted = ++wanted;
				retry_text = text = wanted < wanted_end ? text : text_end;
				continue;
			}
			if (text == text_end)
				break;
			if ((!is_escaped && *character == '_') || is_character(text, character, length))
			{
				wanted = character + length;
				text += character_length(text);
				continue;
			}
		}

		if (retry_text == NULL || !sbmsg_spend(evaluation, steps))
			break;
		steps = 0;
		retry_text += character_length(retry_text);
		text = retry_text;
		wanted = retry_wanted;
	}
	return sbmsg_spend(evaluation, steps) && wanted == wanted_end && text == text_end;
}
