/*
 * flat_json.c
 *		JSON objects of scalars, as jsonb reads and prints them.
 */
#include "wire/flat_json.h"

static const char escape_letters[] = "\"\\/bfnrt";
static const char escaped_characters[] = "\"\\/\b\f\n\r\t";

static bool
skip(const char **cursor, char expected)
{
	bool found = **cursor == expected;

	if (found)
		*cursor += 1 + strspn(*cursor + 1, " ");
	return found;
}

/* What follows a backslash.  jsonb gives a number only for a control character. */
static bool
take_escape(const char **cursor, GString *text)
{
	const char *escape = *cursor;
	const char *letter = escape[0] != '\0' ? strchr(escape_letters, escape[0]) : NULL;

	if (letter != NULL)
	{
		g_string_append_c(text, escaped_characters[letter - escape_letters]);
		*cursor += 1;
		return true;
	}
	if (strncmp(escape, "u00", 3) != 0 || !g_ascii_isxdigit(escape[3]) ||
		!g_ascii_isxdigit(escape[4]))
		return false;
	g_string_append_unichar(text,
							g_ascii_xdigit_value(escape[3]) * 16 + g_ascii_xdigit_value(escape[4]));
	*cursor += 5;
	return true;
}

static bool
take_string(const char **cursor, GString *text)
{
	g_string_truncate(text, 0);
	if (**cursor != '"')
		return false;
	*cursor += 1;
	for (;;)
	{
		size_t length = strcspn(*cursor, "\"\\");

		g_string_append_len(text, *cursor, (gssize) length);
		*cursor += length;
		if (**cursor != '\\')
			return skip(cursor, '"');
		*cursor += 1;
		if (!take_escape(cursor, text))
			return false;
	}
}

bool
flat_json_next(const char **cursor, GString *name, JsonKind *kind, GString *text)
{
	size_t length;

	if (*cursor == NULL || !(skip(cursor, '{') || skip(cursor, ',')) ||
		!take_string(cursor, name) || !skip(cursor, ':'))
		return false;
	if (**cursor == '"')
	{
		*kind = KIND_STRING;
		return take_string(cursor, text);
	}

	length = strcspn(*cursor, ",}");
	g_string_append_len(g_string_truncate(text, 0), *cursor, (gssize) length);
	*cursor += length;
	if (strcmp(text->str, "null") == 0)
		*kind = KIND_NULL;
	else if (strcmp(text->str, "true") == 0 || strcmp(text->str, "false") == 0)
		*kind = KIND_BOOLEAN;
	else
		*kind = KIND_NUMBER;
	return *kind != KIND_NUMBER || g_ascii_isdigit(text->str[text->str[0] == '-']);
}

static void
append_string(GString *json, const char *string)
{
	g_string_append_c(json, '"');
	for (; *string != '\0'; string++)
	{
		if ((unsigned char) *string < ' ')
			g_string_append_printf(json, "\\u%04x", *string);
		else
		{
			if (*string == '"' || *string == '\\')
				g_string_append_c(json, '\\');
			g_string_append_c(json, *string);
		}
	}
	g_string_append_c(json, '"');
}

void
flat_json_add(GString **object, const char *name, JsonKind kind, const char *text)
{
	if (*object == NULL)
		*object = g_string_new("{");
	else
		g_string_append_c(*object, ',');
	append_string(*object, name);
	g_string_append_c(*object, ':');
	if (kind == KIND_STRING)
		append_string(*object, text);
	else
		g_string_append(*object, text);
}

char *
flat_json_finish(GString **object)
{
	if (*object == NULL)
		return NULL;
	g_string_append_c(*object, '}');
	return g_string_free(g_steal_pointer(object), false);
}
