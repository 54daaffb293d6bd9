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
#include "rules/spelling.h"

static inline int
character_length(const char *character)
{
	return IS_HIGHBIT_SET(*character) ? pg_encoding_mblen(GetDatabaseEncoding(), character) : 1;
}

/* Is the character at "cursor" the one given? */
static inline bool
is_character(const char *cursor, const char *character, int length)
{
	return *cursor == *character && (length == 1 || (character_length(cursor) == length &&
													 memcmp(cursor, character, length) == 0));
}

static inline bool
is_escape(const char *cursor, Value escape)
{
	return escape.length != 0 && is_character(cursor, escape.bytes, escape.length);
}

/* An escape at the end of a pattern has nothing to escape, and is left off. */
static const char *
end_of_pattern(Value pattern, Value escape)
{
	const char *end = pattern.bytes + pattern.length;

	if (escape.length == 0)
		return end;
	for (const char *cursor = pattern.bytes; cursor < end; cursor += character_length(cursor))
	{
		if (!is_escape(cursor, escape))
			continue;
		if (cursor + escape.length == end)
			return cursor;
		cursor += escape.length;
	}
	return end;
}

static Value
first_character(Value string)
{
	if (string.length != 0)
		string.length = character_length(string.bytes);
	return string;
}

/* Patterns that come from Service Bus expect the spellings of .NET: True, and 1E+20. */
static char *
print_like_dotnet(Value value)
{
	char *printed;
	char *exponent;

	if (value.kind == VALUE_BOOLEAN)
		return pstrdup(value.integer ? "True" : "False");
	printed = unconstify(char *, sbmsg_value_print(value).bytes);
	exponent = value.kind == VALUE_DOUBLE ? strchr(printed, 'e') : NULL;
	if (exponent != NULL)
		*exponent = 'E';
	return printed;
}

/* Returns an upper bound on the work that sbmsg_like() counts for a string of that length. */
int64
sbmsg_like_most_work(int string_length, Value pattern)
{
	return (int64) (string_length + 3) * (pattern.length + 1);
}

static bool
matches(Evaluation *evaluation, Value string, Value pattern, Value escape)
{
	const char *text = string.bytes;
	const char *text_end = text + string.length;
	const char *wanted = pattern.bytes;
	const char *wanted_end = end_of_pattern(pattern, escape);
	const char *retry_text = NULL;	 /* where the latest % stopped absorbing */
	const char *retry_wanted = NULL; /* what follows that % */
	int64 steps = pattern.length;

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

/*
 * Does the pattern, a string, match the whole text of the value?  The escape
 * character is the first of "escape"; there is none if that is empty or null.
 * Fails only by running out of work.
 */
bool
sbmsg_like(Evaluation *evaluation, Value value, Value pattern, Value escape)
{
	char *printed;
	bool result;

	Assert(kind_has_text(value.kind) && pattern.kind == VALUE_STRING);
	escape = first_character(escape);
	if (value.kind == VALUE_STRING)
		return matches(evaluation, value, pattern, escape);

	printed = print_like_dotnet(value);
	result = matches(evaluation, string_value(printed), pattern, escape);
	pfree(printed);
	return result;
}
