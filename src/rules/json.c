/*
 * json.c
 *		Parsing JSON without errors, and working with flat objects.
 *
 * Even where jsonb_in can report bad syntax softly, it raises an error for
 * input that is too deep or too large.  So it is given only text that has
 * been checked for all that it would refuse.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "compat.h"
#include "rules/json.h"

/* The documented range of numeric. */
#define NUMERIC_DIGITS_BEFORE_POINT 131072
#define NUMERIC_DIGITS_AFTER_POINT 16383

/* The most that jsonb adds to a token: an entry, padding and a numeric's header. */
#define TOKEN_OVERHEAD 20

#define EXCERPT_CHARACTERS 64

/* A numeric's binary format counts in groups of this many decimal digits. */
#define DIGITS_PER_GROUP 4

StaticAssertDecl(MAX_NUMBER_DIGITS % DIGITS_PER_GROUP == 0, "the limit must be whole groups");

/* The token is a JSON number, within a terminated string. */
static bool
number_fits(const char *token, int most_before_point, int most_after_point)
{
	const char *cursor = token + (*token == '-');
	size_t before_point = strspn(cursor, "0123456789");
	size_t after_point = 0;
	double exponent = 0;

	cursor += before_point;
	if (*cursor == '.')
	{
		after_point = strspn(cursor + 1, "0123456789");
		cursor += 1 + after_point;
	}
	if (*cursor == 'e' || *cursor == 'E')
		exponent = strtod(cursor + 1, NULL);
	return (double) before_point + exponent <= most_before_point &&
		   (double) after_point - exponent <= most_after_point;
}

/* As sbmsg_json_number_is_long(), for a number that begins here in a terminated JSON text. */
bool
sbmsg_json_token_is_long_number(const char *token)
{
	return !number_fits(token, MAX_NUMBER_DIGITS, MAX_NUMBER_DIGITS);
}

/*
 * Measures a finite number without printing it.  A numeric's layout is private, but its binary
 * format is not: that begins with the count of groups, the first group's weight, the sign and the
 * scale, in 16 bits each.
 */
static void
measure_number(Numeric number, int *groups_before_point, int *digits_after_point)
{
	bytea *binary = DatumGetByteaP(DirectFunctionCall1(numeric_send, NumericGetDatum(number)));
	uint16 header[4];

	memcpy(header, VARDATA(binary), sizeof(header));
	*groups_before_point = Max((int16) pg_ntoh16(header[1]) + 1, 0);
	*digits_after_point = pg_ntoh16(header[3]);
	pfree(binary);
}

/* Would the number print with more than MAX_NUMBER_DIGITS on one side of its point? */
bool
sbmsg_json_number_is_long(Numeric number)
{
	int groups;
	int digits_after_point;

	measure_number(number, &groups, &digits_after_point);
	return groups * DIGITS_PER_GROUP > MAX_NUMBER_DIGITS || digits_after_point > MAX_NUMBER_DIGITS;
}

/* Returns how many digits, at least, the numbers at all depths of a value would print as. */
Size
sbmsg_json_least_digits(Jsonb *json)
{
	JsonbIterator *iterator = JsonbIteratorInit(&json->root);
	JsonbIteratorToken token;
	JsonbValue value;
	Size digits = 0;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		int groups;
		int digits_after_point;

		CHECK_FOR_INTERRUPTS();
		if ((token != WJB_VALUE && token != WJB_ELEM) || value.type != jbvNumeric)
			continue;
		measure_number(value.val.numeric, &groups, &digits_after_point);
		digits += Max(groups - 1, 0) * DIGITS_PER_GROUP + 1 + digits_after_point;
	}
	return digits;
}

static pg_wchar
escaped_code_unit(const char *four_hex_digits)
{
	unsigned char bytes[2];

	hex_decode(four_hex_digits, 4, (char *) bytes);
	return (bytes[0] << 8) | bytes[1];
}

/* Does the server's encoding have every character that the string token escapes? */
static bool
escapes_translate(const char *cursor, const char *end)
{
	pg_wchar previous = 0;

	while (cursor < end)
	{
		unsigned char translated[MAX_UNICODE_EQUIVALENT_STRING + 1];
		pg_wchar code;

		if (*cursor++ != '\\' || *cursor++ != 'u')
			continue;
		code = escaped_code_unit(cursor);
		if (is_utf16_surrogate_second(code) && is_utf16_surrogate_first(previous))
			code = surrogate_pair_to_codepoint(previous, code);
		if (!is_utf16_surrogate_first(code) && !pg_unicode_to_server_noerror(code, translated))
			return false;
		previous = code;
	}
	return true;
}

static bool
tokens_fit_jsonb(char *json, int length)
{
	JsonLexContext lexer;
	int depth = 0;
	Size size = 0;

	makeJsonLexContextCstringLen(&lexer, json, length, GetDatabaseEncoding(), false);
	while (json_lex(&lexer) == JSON_SUCCESS)
	{
		CHECK_FOR_INTERRUPTS();
		switch (lexer.token_type)
		{
			case JSON_TOKEN_END:
				return true;
			case JSON_TOKEN_COMMA:
			case JSON_TOKEN_COLON:
				continue;
			case JSON_TOKEN_OBJECT_END:
			case JSON_TOKEN_ARRAY_END:
				depth--;
				continue;
			case JSON_TOKEN_OBJECT_START:
			case JSON_TOKEN_ARRAY_START:
				depth++;
				break;
			case JSON_TOKEN_NUMBER:
				if (!number_fits(lexer.token_start, NUMERIC_DIGITS_BEFORE_POINT,
								 NUMERIC_DIGITS_AFTER_POINT))
					return false;
				break;
			case JSON_TOKEN_STRING:
				if (GetDatabaseEncoding() != PG_UTF8 &&
					!escapes_translate(lexer.token_start, lexer.token_terminator))
					return false;
				break;
			default:
				break;
		}
		size += lexer.token_terminator - lexer.token_start + TOKEN_OVERHEAD;
		if (depth > MAX_JSON_DEPTH || size > JENTRY_OFFLENMASK)
			return false;
	}
	return false;
}

static bool
is_well_formed(char *json, int length)
{
	JsonLexContext lexer;

	makeJsonLexContextCstringLen(&lexer, json, length, GetDatabaseEncoding(), true);
	return pg_parse_json(&lexer, &nullSemAction) == JSON_SUCCESS;
}

/* Parses text in the server's encoding.  Returns NULL unless it is JSON that jsonb can hold. */
Jsonb *
sbmsg_json_parse(const char *data, int length)
{
	Jsonb *result = NULL;
	char *json;

	if (length > JENTRY_OFFLENMASK || !pg_verifymbstr(data, length, true))
		return NULL;

	json = pnstrdup(data, length);
	if (tokens_fit_jsonb(json, length) && is_well_formed(json, length))
		result = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	pfree(json);
	return result;
}

/* Starts on the members of an object, for sbmsg_json_next_member().  NULL has none. */
JsonbIterator *
sbmsg_json_members(Jsonb *object)
{
	return object != NULL ? JsonbIteratorInit(&object->root) : NULL;
}

/*
 * Gives the next member, which points into the object, or returns false at the end.  A nested value
 * comes back as jbvBinary.
 */
bool
sbmsg_json_next_member(JsonbIterator **members, JsonbValue *name, JsonbValue *value)
{
	while (*members != NULL)
	{
		if (JsonbIteratorNext(members, name, true) == WJB_KEY)
			return JsonbIteratorNext(members, value, true) == WJB_VALUE;
	}
	return false;
}

/* Finds the member of exactly that name, or returns false.  The object may be NULL. */
bool
sbmsg_json_find_member(Jsonb *object, const JsonbValue *name, JsonbValue *value)
{
	return object != NULL && getKeyJsonValueFromContainer(&object->root, name->val.string.val,
														  name->val.string.len, value) != NULL;
}

/*
 * Adds to an object that is being built, which starts as NULL.  Nothing is copied until it is
 * finished.  Of two members with one name, the later wins.
 */
void
sbmsg_json_add_member(JsonbParseState **object, JsonbValue name, JsonbValue value)
{
	if (*object == NULL)
		pushJsonbValue(object, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(object, WJB_KEY, &name);
	pushJsonbValue(object, WJB_VALUE, &value);
}

/* Returns the object that sbmsg_json_add_member() has built, or NULL if nothing was added. */
Jsonb *
sbmsg_json_finish_object(JsonbParseState *object)
{
	return object != NULL ? JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, NULL)) : NULL;
}

/* Returns a copy of enough of a string to name it in an error. */
char *
sbmsg_excerpt(const char *string, int length)
{
	int shown = pg_mbcharcliplen(string, length, EXCERPT_CHARACTERS);

	return psprintf("%.*s%s", shown, string, shown < length ? "..." : "");
}

/* As sbmsg_excerpt(), for a JSON string. */
char *
sbmsg_json_excerpt(const JsonbValue *string)
{
	return sbmsg_excerpt(string->val.string.val, string->val.string.len);
}
