/*
 * scanner.c
 *		Splits the text of a filter or an action into tokens.
 *
 * Written by hand, because what counts as a letter depends on the server's
 * encoding.  In all of those, a byte below 128 is an ASCII character.
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "mb/pg_wchar.h"

#include "compat.h"
#include "rules/json.h"
#include "rules/name.h"
#include "rules/scanner.h"

#define INTEGER_RANGE_HINT "Whole numbers have 64 bits. Add \".0\" to make this one a double."

/* The last three are not in the language, but deserve to be reported whole. */
static const char *const long_symbols[] = {"<>", "!=", "<=", ">=", "==", "&&", "||"};

/* What people write out of habit from other languages. */
static const struct
{
	const char *token;
	const char *hint;
} habits[] = {
	{"==", "Compare with a single \"=\"."},
	{"&&", "Join conditions with AND."},
	{"||", "Join conditions with OR, and strings with \"+\"."},
	{"!", "Negate a condition with NOT."},
	{"between", "Write two comparisons joined by AND."},
	{"contains", "Use LIKE '%text%'."},
	{"_", "Put a name that does not begin with a letter in square brackets."},
	{".",
	 "Put a name that holds a dot in square brackets, and a digit on both sides of a number's point."},
};

/* Raises an error that points at the token. */
void
sbmsg_scanner_refuse(const Scanner *scanner, const Token *token, int sqlstate, const char *problem,
					 const char *hint)
{
	const char *line_start = scanner->text;
	int line = 1;
	int column;

	for (const char *cursor = scanner->text; cursor < token->start; cursor++)
	{
		if (*cursor == '\n')
		{
			line++;
			line_start = cursor + 1;
		}
	}
	column = 1 + pg_mbstrlen_with_len(line_start, (int) (token->start - line_start));

	ereport(ERROR,
			(errcode(sqlstate),
			 token->kind == TOKEN_END
				 ? errmsg("%s in %s at line %d, column %d, at end of input", problem, scanner->what, line, column)
				 : errmsg("%s in %s at line %d, column %d, near \"%s\"", problem, scanner->what, line, column,
						  sbmsg_excerpt(token->start, token->length)),
			 hint != NULL ? errhint("%s", hint) : 0,
			 internalerrposition(1 + pg_mbstrlen_with_len(scanner->text, (int) (token->start - scanner->text))),
			 internalerrquery(scanner->text)));
}

static void
refuse_syntax(const Scanner *scanner, const char *problem, const char *hint)
{
	sbmsg_scanner_refuse(scanner, &scanner->token, ERRCODE_SYNTAX_ERROR, problem, hint);
}

/* Raises a syntax error, for when the grammar has no place for the last token read. */
void
sbmsg_scanner_refuse_token(const Scanner *scanner)
{
	const Token *token = &scanner->token;
	const char *hint = NULL;

	if (token->kind == TOKEN_TWO_TO_THE_63)
		refuse_syntax(scanner, "number out of range", INTEGER_RANGE_HINT);

	if (token->kind == TOKEN_SYMBOL && IS_HIGHBIT_SET(*token->start))
		hint =
			"Use plain quotes and spaces. Put a name that holds this character in square brackets.";
	for (size_t i = 0; i < lengthof(habits); i++)
	{
		if (is_word(token->start, token->length, habits[i].token))
			hint = habits[i].hint;
	}
	refuse_syntax(scanner, "syntax error", hint);
}

static int
character_length(const char *character)
{
	return pg_encoding_mblen_bounded(GetDatabaseEncoding(), character);
}

static pg_wchar
code_point(const char *character)
{
	if (!IS_HIGHBIT_SET(*character))
		return (pg_wchar) *character;

	/* Nothing is known of such a byte; SQL too takes it for a letter. */
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		return 'a';
	if (GetDatabaseEncoding() != PG_UTF8)
		character = pg_server_to_any(character, character_length(character), PG_UTF8);
	return utf8_to_unicode((const unsigned char *) character);
}

static bool
starts_word(const char *character)
{
	return pg_u_isalpha(code_point(character));
}

static const char *
skip_word(const char *cursor)
{
	while (*cursor == '_' || pg_u_isalnum(code_point(cursor), false))
		cursor += character_length(cursor);
	return cursor;
}

static const char *
skip_digits(const char *cursor)
{
	return cursor + strspn(cursor, "0123456789");
}

static void
end_token(Token *token, TokenKind kind, const char *end)
{
	token->kind = kind;
	token->length = (int) (end - token->start);
}

static void
scan_word(Token *token, TokenKind kind, const char *word)
{
	const char *end = skip_word(word);

	end_token(token, kind, end);
	token->value = bytes_value(VALUE_STRING, word, (int) (end - word));
}

static void
scan_number(Scanner *scanner)
{
	Token *token = &scanner->token;
	const char *whole_end = skip_digits(token->start);
	const char *end = whole_end;
	uint64 magnitude;

	if (*end == '.' && isdigit((unsigned char) end[1]))
		end = skip_digits(end + 1);
	if (*end == 'e' || *end == 'E')
	{
		const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');

		if (isdigit((unsigned char) *exponent))
			end = skip_digits(exponent);
	}
	end_token(token, TOKEN_LITERAL, end);

	if (end != whole_end)
	{
		token->value = double_value(strtod(token->start, NULL));
		if (isinf(token->value.real))
			refuse_syntax(scanner, "number out of range", NULL);
		return;
	}

	magnitude = strtou64(token->start, NULL, 10);
	if (magnitude <= PG_INT64_MAX)
		token->value = integer_value(VALUE_INTEGER, (int64) magnitude);
	else if (magnitude - 1 == PG_INT64_MAX)
		token->kind = TOKEN_TWO_TO_THE_63;
	else
		refuse_syntax(scanner, "number out of range", INTEGER_RANGE_HINT);
}

/* The closing character stands for itself when it is doubled. */
static void
scan_quoted(Scanner *scanner, TokenKind kind, char closing)
{
	Token *token = &scanner->token;
	const char *end = token->start + 1;
	char *content;
	int length = 0;

	while (*end != '\0' && !(end[0] == closing && end[1] != closing))
		end += *end == closing ? 2 : 1;
	end_token(token, kind, *end != '\0' ? end + 1 : end);
	if (*end == '\0')
		refuse_syntax(scanner, kind == TOKEN_LITERAL ? "unterminated string" : "unterminated name",
					  NULL);

	content = palloc(token->length - 2);
	for (const char *cursor = token->start + 1; cursor < end; cursor += *cursor == closing ? 2 : 1)
		content[length++] = *cursor;
	token->value = bytes_value(VALUE_STRING, content, length);

	/* Whoever writes "" means the empty string, and the rule would never match. */
	if (closing == '"' && length == 0)
		refuse_syntax(scanner, "empty name",
					  "Strings take single quotes. The property with the empty name is [].");
}

static void
scan_symbol(Scanner *scanner)
{
	Token *token = &scanner->token;
	const char *start = token->start;

	end_token(token, TOKEN_SYMBOL, start + character_length(start));
	for (size_t i = 0; i < lengthof(long_symbols); i++)
	{
		if (strncmp(start, long_symbols[i], 2) == 0)
			token->length = 2;
	}

	/* Or "a = 1 -- note" would quietly mean a = 1 + note. */
	if (strncmp(start, "-- ", 3) == 0 || strncmp(start, "/*", 2) == 0)
	{
		token->length = 2;
		refuse_syntax(scanner, "syntax error", "Rules cannot hold comments.");
	}
}

/* Prepares to read a text, which errors call "what".  Tokens point into it, so it must last. */
void
sbmsg_scanner_start(Scanner *scanner, const char *what, const char *text)
{
	*scanner = (Scanner){.what = what, .text = text, .token.start = text};
}

/* Reads the next token into scanner->token, which is TOKEN_END at the end, or raises an error. */
void
sbmsg_scanner_advance(Scanner *scanner)
{
	Token *token = &scanner->token;
	const char *start = token->start + token->length;

	start += strspn(start, " \t\r\n\f\v");
	*token = (Token){.kind = TOKEN_END, .start = start};

	if (*start == '\0')
		return;
	if (*start == '\'')
		scan_quoted(scanner, TOKEN_LITERAL, '\'');
	else if (*start == '"')
		scan_quoted(scanner, TOKEN_DELIMITED_NAME, '"');
	else if (*start == '[')
		scan_quoted(scanner, TOKEN_DELIMITED_NAME, ']');
	else if (isdigit((unsigned char) *start))
		scan_number(scanner);
	else if (starts_word(start))
		scan_word(token, TOKEN_WORD, start);
	else if (*start == '@' && starts_word(start + 1))
		scan_word(token, TOKEN_PARAMETER, start + 1);
	else
		scan_symbol(scanner);
}
