/*
 * json.c
 *		Reading a client's JSON piece by piece, and writing strings that are safe in a header.
 *
 * json-c will not do.  It builds a tree, which can be thirty times the size of a
 * batch, and it cuts large numbers down without a word.
 */
#include "rest/json.h"

#define MAX_DEPTH 32

#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATE_BITS 10
#define SURROGATE_MASK ((1U << SURROGATE_BITS) - 1)
#define FIRST_PAIRED 0x10000

static const char escape_letters[] = "\"\\/bfnrt";
static const char escaped_characters[] = "\"\\/\b\f\n\r\t";

static bool
fail(JsonReader *reader)
{
	reader->is_malformed = true;
	reader->rest.size = 0;
	return false;
}

/* The next byte, or 0 at the end.  A NUL is valid nowhere in JSON. */
static uint8_t
peek(const JsonReader *reader)
{
	return reader->rest.size > 0 ? reader->rest.data[0] : 0;
}

static void
advance(JsonReader *reader, size_t size)
{
	reader->rest.data += size;
	reader->rest.size -= size;
}

static bool
take_one_of(JsonReader *reader, const char *characters)
{
	bool found = peek(reader) != 0 && strchr(characters, peek(reader)) != NULL;

	if (found)
		advance(reader, 1);
	return found;
}

/* False if there were none. */
static bool
take_all_of(JsonReader *reader, const char *characters)
{
	bool found = false;

	while (take_one_of(reader, characters))
		found = true;
	return found;
}

static void
skip_space(JsonReader *reader)
{
	take_all_of(reader, " \t\r\n");
}

static bool
take_exactly(JsonReader *reader, const char *word)
{
	size_t size = strlen(word);
	bool found = reader->rest.size >= size && memcmp(reader->rest.data, word, size) == 0;

	if (found)
		advance(reader, size);
	return found;
}

static bool
take_token(JsonReader *reader, const char *token)
{
	skip_space(reader);
	return take_exactly(reader, token);
}

/* A "u" and four hexadecimal digits. */
static bool
take_code_unit(JsonReader *reader, gunichar *unit)
{
	*unit = 0;
	if (!take_exactly(reader, "u"))
		return false;
	for (int i = 0; i < 4; i++)
	{
		if (!g_ascii_isxdigit(peek(reader)))
			return false;
		*unit = *unit * 16 + g_ascii_xdigit_value((char) peek(reader));
		advance(reader, 1);
	}
	return true;
}

/* What follows a backslash. */
static bool
take_escape(JsonReader *reader, GString *text)
{
	uint8_t letter = peek(reader);
	gunichar character;
	gunichar low;

	if (take_one_of(reader, escape_letters))
	{
		g_string_append_c(text,
						  escaped_characters[strchr(escape_letters, letter) - escape_letters]);
		return true;
	}
	if (!take_code_unit(reader, &character) || (character & ~SURROGATE_MASK) == LOW_SURROGATES)
		return false;
	if ((character & ~SURROGATE_MASK) == HIGH_SURROGATES)
	{
		if (!take_exactly(reader, "\\") || !take_code_unit(reader, &low) ||
			(low & ~SURROGATE_MASK) != LOW_SURROGATES)
			return false;
		character = FIRST_PAIRED + ((character & SURROGATE_MASK) << SURROGATE_BITS) +
					(low & SURROGATE_MASK);
	}
	g_string_append_unichar(text, character);
	return true;
}

static bool
take_string(JsonReader *reader, GString *text)
{
	g_string_truncate(text, 0);
	if (!take_token(reader, "\""))
		return false;
	do
	{
		const char *start = (const char *) reader->rest.data;
		size_t size = 0;

		while (size < reader->rest.size && (uint8_t) start[size] >= ' ' && start[size] != '"' &&
			   start[size] != '\\')
			size++;
		if (!g_utf8_validate_len(start, size, NULL))
			return false;
		g_string_append_len(text, start, (gssize) size);
		advance(reader, size);
		if (take_exactly(reader, "\""))
			return true;
	} while (take_exactly(reader, "\\") && take_escape(reader, text));
	return false;
}

static bool
take_number(JsonReader *reader)
{
	take_exactly(reader, "-");
	if (!take_exactly(reader, "0") && !take_all_of(reader, G_CSET_DIGITS))
		return false;
	if (take_exactly(reader, ".") && !take_all_of(reader, G_CSET_DIGITS))
		return false;
	if (!take_one_of(reader, "eE"))
		return true;
	take_one_of(reader, "+-");
	return take_all_of(reader, G_CSET_DIGITS);
}

bool
json_take_null(JsonReader *reader)
{
	return take_token(reader, "null");
}

bool
json_take_scalar(JsonReader *reader, JsonKind *kind, GString *text)
{
	const uint8_t *start;

	skip_space(reader);
	start = reader->rest.data;
	*kind = KIND_STRING;
	if (peek(reader) == '"')
		return take_string(reader, text) || fail(reader);

	if (json_take_null(reader))
		*kind = KIND_NULL;
	else if (take_exactly(reader, "true") || take_exactly(reader, "false"))
		*kind = KIND_BOOLEAN;
	else if (take_number(reader))
		*kind = KIND_NUMBER;
	else
		return fail(reader);
	g_string_append_len(g_string_truncate(text, 0), (const char *) start,
						reader->rest.data - start);
	return true;
}

static bool
next_item(JsonReader *reader, size_t *count, const char *opening, const char *closing)
{
	if (*count == 0 && !take_token(reader, opening))
		return fail(reader);
	if (take_token(reader, closing))
		return false;
	if (*count > 0 && !take_token(reader, ","))
		return fail(reader);
	++*count;
	return true;
}

bool
json_next_element(JsonReader *reader, size_t *count)
{
	return next_item(reader, count, "[", "]");
}

bool
json_next_member(JsonReader *reader, size_t *count, GString *name)
{
	return next_item(reader, count, "{", "}") &&
		   ((take_string(reader, name) && take_token(reader, ":")) || fail(reader));
}

static void
skip_value(JsonReader *reader, GString *scratch, int depth)
{
	size_t count = 0;
	JsonKind kind;

	skip_space(reader);
	if (depth > MAX_DEPTH)
		fail(reader);
	else if (peek(reader) == '[')
	{
		while (json_next_element(reader, &count))
			skip_value(reader, scratch, depth + 1);
	}
	else if (peek(reader) == '{')
	{
		while (json_next_member(reader, &count, scratch))
			skip_value(reader, scratch, depth + 1);
	}
	else
		json_take_scalar(reader, &kind, scratch);
}

void
json_skip(JsonReader *reader)
{
	g_autoptr(GString) scratch = g_string_new(NULL);

	skip_value(reader, scratch, 0);
}

bool
json_finish(JsonReader *reader)
{
	skip_space(reader);
	return !reader->is_malformed && (reader->rest.size == 0 || fail(reader));
}

void
json_put_string(GString *out, const char *string)
{
	g_autofree char *valid = g_utf8_make_valid(string, -1);

	g_string_append_c(out, '"');
	for (const char *next = valid; *next != '\0'; next = g_utf8_next_char(next))
	{
		gunichar character = g_utf8_get_char(next);
		const char *escaped = *next != '/' ? strchr(escaped_characters, *next) : NULL;

		if (escaped != NULL)
			g_string_append_printf(out, "\\%c", escape_letters[escaped - escaped_characters]);
		else if (g_ascii_isprint(*next))
			g_string_append_c(out, *next);
		else if (character < FIRST_PAIRED)
			g_string_append_printf(out, "\\u%04x", character);
		else
			g_string_append_printf(out, "\\u%04x\\u%04x",
								   HIGH_SURROGATES + ((character - FIRST_PAIRED) >> SURROGATE_BITS),
								   LOW_SURROGATES + (character & SURROGATE_MASK));
	}
	g_string_append_c(out, '"');
}
