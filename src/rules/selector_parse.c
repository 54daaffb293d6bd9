/*
 * selector_parse.c
 *		Parsing a JMS message selector, by recursive descent.
 *
 * Unlike a filter, a selector does not keep conditions apart from values: a property can be a
 * condition, and a condition can be compared.  What can never be of the right type is refused.
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "rules/jms_header.h"
#include "rules/parser.h"
#include "rules/selector.h"

static const char *const keywords[] = {"null",	  "true", "false", "not", "and",   "or",
									   "between", "like", "in",	   "is",  "escape"};

static const struct
{
	const char *symbol;
	int true_for;
} comparisons[] = {
	{"=", ORDER_EQUAL},	  {"<>", ORDER_UNEQUAL},
	{"<", ORDER_LESS},	  {"<=", ORDER_LESS | ORDER_EQUAL},
	{">", ORDER_GREATER}, {">=", ORDER_GREATER | ORDER_EQUAL},
};

static Expression *parse_or(Parser *parser);

SBMSG_NORETURN static void
refuse(const Parser *parser, const char *problem, const char *hint)
{
	sbmsg_scanner_refuse(&parser->scanner, &parser->scanner.token, ERRCODE_SYNTAX_ERROR, problem,
						 hint);
}

static bool
is_name_character(char character)
{
	return IS_HIGHBIT_SET(character) || isalnum((unsigned char) character) || character == '_' ||
		   character == '$';
}

/* Numbers are written as in Java: 57, 0x39, 071, 57L, 7., .5, 7E3 and 1.5f. */
static void
scan_number(Parser *parser)
{
	Token *token = &parser->scanner.token;
	bool is_hex = pg_strncasecmp(token->start, "0x", 2) == 0;
	char after_digits = token->start[strspn(token->start, "0123456789")];
	char *end;
	bool fits;

	token->kind = TOKEN_LITERAL;
	errno = 0;
	if (!is_hex && after_digits != '\0' && strchr(".eEfFdD", after_digits) != NULL)
	{
		token->value = double_value(strtod(token->start, &end));
		fits = !isinf(token->value.real);
		end += *end != '\0' && strchr("fFdD", *end) != NULL;
	}
	else
	{
		uint64 magnitude = strtou64(token->start, &end, 0);

		if (magnitude == (uint64) PG_INT64_MIN)
			token->kind = TOKEN_TWO_TO_THE_63;
		fits = errno == 0 && magnitude <= (uint64) PG_INT64_MIN;
		token->value = integer_value(VALUE_INTEGER, (int64) magnitude);
		end += *end == 'l' || *end == 'L';
	}
	token->length = (int) (end - token->start);
	if (is_name_character(*end))
		refuse(parser, "malformed number", NULL);
	if (!fits)
		refuse(parser, "number out of range", NULL);
}

/* Names and numbers are Java's.  The other tokens are those of a filter. */
static void
advance(Parser *parser)
{
	Token *token = &parser->scanner.token;
	const char *start = token->start + token->length;

	start += strspn(start, " \t\r\n\f");
	*token = (Token){.start = start};
	if (isdigit((unsigned char) start[*start == '.']))
		scan_number(parser);
	else if (is_name_character(*start))
	{
		while (is_name_character(start[token->length]))
			token->length++;
		token->kind = TOKEN_WORD;
		token->value = bytes_value(VALUE_STRING, start, token->length);
	}
	else
		sbmsg_scanner_advance(&parser->scanner);
}

/* Passes the next token if it is this keyword or symbol. */
static bool
skip(Parser *parser, const char *word)
{
	const Token *token = &parser->scanner.token;

	if (!is_word(token->start, token->length, word))
		return false;
	advance(parser);
	return true;
}

static void
require(Parser *parser, const char *word)
{
	if (!skip(parser, word))
		refuse(parser, "syntax error", NULL);
}

/* The family of an expression's value, or VALUE_UNKNOWN if that depends on the message. */
static ValueKind
family_of(const Expression *expression)
{
	switch (expression->kind)
	{
		case EXPR_CONSTANT:
			return kind_family(expression->constant.kind);
		case EXPR_PROPERTY:
		case EXPR_JMS_HEADER:
			return VALUE_UNKNOWN;
		case EXPR_PLUS:
		case EXPR_MINUS:
		case EXPR_ARITHMETIC:
			return VALUE_INTEGER;
		default:
			return VALUE_BOOLEAN;
	}
}

static Expression *
checked(const Parser *parser, Expression *expression, ValueKind family)
{
	if (family_of(expression) == VALUE_UNKNOWN || family_of(expression) == family)
		return expression;
	if (family == VALUE_INTEGER)
		refuse(parser, "operand that is not a number",
			   "Strings and booleans can only be compared with = and <>.");
	refuse(parser,
		   family == VALUE_STRING ? "operand that is not a string"
								  : "operand that is not a condition",
		   NULL);
}

static Expression *
parse_string(Parser *parser)
{
	Token token = parser->scanner.token;

	if (token.kind != TOKEN_LITERAL || token.value.kind != VALUE_STRING)
		refuse(parser, "syntax error", "A string in single quotes is needed here.");
	advance(parser);
	return sbmsg_make_constant(token.value);
}

/* JMS keeps the names that begin with "JMS" for itself, so none of them is a user's property. */
static Expression *
parse_name(Parser *parser)
{
	Token token = parser->scanner.token;
	Expression *name = sbmsg_make_expression(EXPR_PROPERTY, NIL);

	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		if (is_word(token.start, token.length, keywords[i]))
			refuse(parser, "syntax error", NULL);
	}
	if (token.value.length >= 3 && memcmp(token.value.bytes, "JMS", 3) == 0)
	{
		name->kind = EXPR_JMS_HEADER;
		if (!sbmsg_jms_header_named(token.value.bytes, token.value.length, &name->header))
			sbmsg_scanner_refuse(&parser->scanner, &token, ERRCODE_INVALID_PARAMETER_VALUE,
								 "header that cannot be selected on", JMS_HEADERS_HINT);
	}
	else
		name->property =
			(Reference){SOURCE_USER, sbmsg_name_make(token.value.bytes, token.value.length)};
	advance(parser);
	return name;
}

static Expression *
parse_value(Parser *parser)
{
	Token token = parser->scanner.token;
	Expression *value;

	if (skip(parser, "("))
	{
		sbmsg_parser_descend(parser, &token);
		value = parse_or(parser);
		require(parser, ")");
		parser->depth--;
		return value;
	}
	if (skip(parser, "true"))
		return sbmsg_make_constant(integer_value(VALUE_BOOLEAN, true));
	if (skip(parser, "false"))
		return sbmsg_make_constant(integer_value(VALUE_BOOLEAN, false));
	if (skip(parser, "null"))
		return sbmsg_make_constant(unknown_value());
	if (token.kind == TOKEN_WORD || (token.kind == TOKEN_DELIMITED_NAME && *token.start == '"'))
		return parse_name(parser);
	if (token.kind != TOKEN_LITERAL)
		refuse(parser, token.kind == TOKEN_TWO_TO_THE_63 ? "number out of range" : "syntax error",
			   NULL);
	advance(parser);
	return sbmsg_make_constant(token.value);
}

static Expression *
parse_signed(Parser *parser)
{
	Token sign = parser->scanner.token;
	Expression *value;

	check_stack_depth();
	if (!skip(parser, "+") && !skip(parser, "-"))
		return parse_value(parser);
	if (*sign.start == '-' && parser->scanner.token.kind == TOKEN_TWO_TO_THE_63)
	{
		advance(parser);
		return sbmsg_make_constant(integer_value(VALUE_INTEGER, PG_INT64_MIN));
	}
	sbmsg_parser_descend(parser, &sign);
	value = checked(parser, parse_signed(parser), VALUE_INTEGER);
	parser->depth--;
	return sbmsg_make_signed(*sign.start == '-' ? EXPR_MINUS : EXPR_PLUS, value);
}

/* Parses operands that are joined by either of two operators. */
static Expression *
parse_arithmetic(Parser *parser, const char *one, const char *other,
				 Expression *(*parse_operand)(Parser *parser))
{
	Expression *left = parse_operand(parser);

	for (;;)
	{
		char symbol = *parser->scanner.token.start;

		if (!skip(parser, one) && !skip(parser, other))
			return left;
		checked(parser, left, VALUE_INTEGER);
		left = sbmsg_make_arithmetic(parser, left, symbol,
									 checked(parser, parse_operand(parser), VALUE_INTEGER));
	}
}

static Expression *
parse_product(Parser *parser)
{
	return parse_arithmetic(parser, "*", "/", parse_signed);
}

static Expression *
parse_sum(Parser *parser)
{
	return parse_arithmetic(parser, "+", "-", parse_product);
}

/* JMS defines both forms by comparisons, so neither is true of a value that is no number. */
static Expression *
parse_between(Parser *parser, Expression *value, bool is_negated)
{
	Expression *low = checked(parser, parse_sum(parser), VALUE_INTEGER);
	Expression *high;

	require(parser, "and");
	high = checked(parser, parse_sum(parser), VALUE_INTEGER);
	if (is_negated)
		return sbmsg_make_chain(EXPR_OR, sbmsg_make_comparison(value, ORDER_LESS, low),
								sbmsg_make_comparison(value, ORDER_GREATER, high));
	return sbmsg_make_chain(EXPR_AND,
							sbmsg_make_comparison(value, ORDER_GREATER | ORDER_EQUAL, low),
							sbmsg_make_comparison(value, ORDER_LESS | ORDER_EQUAL, high));
}

static Expression *
parse_in(Parser *parser, Expression *value)
{
	List *operands = list_make1(value);

	require(parser, "(");
	do
		operands = lappend(operands, parse_string(parser));
	while (skip(parser, ","));
	require(parser, ")");
	return sbmsg_make_expression(EXPR_IN, operands);
}

static Expression *
parse_like(Parser *parser, Expression *value)
{
	List *operands = list_make2(value, parse_string(parser));

	if (skip(parser, "escape"))
	{
		Expression *escape = parse_string(parser);

		if (pg_mbstrlen_with_len(escape->constant.bytes, escape->constant.length) != 1)
			refuse(parser, "escape that is not one character", NULL);
		operands = lappend(operands, escape);
	}
	return sbmsg_make_expression(EXPR_LIKE, operands);
}

static Expression *
parse_test(Parser *parser)
{
	Expression *left = parse_sum(parser);
	bool is_negated;

	for (size_t i = 0; i < lengthof(comparisons); i++)
	{
		Expression *comparison;

		if (!skip(parser, comparisons[i].symbol))
			continue;
		comparison = sbmsg_make_comparison(left, comparisons[i].true_for, parse_sum(parser));
		if (comparison_needs_order(comparison))
		{
			checked(parser, left, VALUE_INTEGER);
			checked(parser, llast(comparison->operands), VALUE_INTEGER);
		}
		return comparison;
	}
	if (skip(parser, "is"))
	{
		is_negated = skip(parser, "not");
		require(parser, "null");
		return sbmsg_make_negated(is_negated,
								  sbmsg_make_expression(EXPR_IS_NULL, list_make1(left)));
	}

	is_negated = skip(parser, "not");
	if (skip(parser, "between"))
		return parse_between(parser, checked(parser, left, VALUE_INTEGER), is_negated);
	if (skip(parser, "in"))
		return sbmsg_make_negated(is_negated,
								  parse_in(parser, checked(parser, left, VALUE_STRING)));
	if (skip(parser, "like"))
		return sbmsg_make_negated(is_negated,
								  parse_like(parser, checked(parser, left, VALUE_STRING)));
	if (is_negated)
		refuse(parser, "syntax error", NULL);
	return left;
}

static Expression *
parse_not(Parser *parser)
{
	Token token = parser->scanner.token;
	Expression *condition;

	check_stack_depth();
	if (!skip(parser, "not"))
		return parse_test(parser);
	sbmsg_parser_descend(parser, &token);
	condition = checked(parser, parse_not(parser), VALUE_BOOLEAN);
	parser->depth--;
	return sbmsg_make_negated(true, condition);
}

static Expression *
parse_chain(Parser *parser, const char *word, ExpressionKind kind,
			Expression *(*parse_operand)(Parser *parser))
{
	Expression *left = parse_operand(parser);

	while (skip(parser, word))
	{
		checked(parser, left, VALUE_BOOLEAN);
		left = sbmsg_make_chain(kind, left, checked(parser, parse_operand(parser), VALUE_BOOLEAN));
	}
	return left;
}

static Expression *
parse_and(Parser *parser)
{
	return parse_chain(parser, "and", EXPR_AND, parse_not);
}

static Expression *
parse_or(Parser *parser)
{
	return parse_chain(parser, "or", EXPR_OR, parse_and);
}

/*
 * Returns an EXPR_SELECTOR, or raises an error that points into the text.  An empty selector
 * selects everything.  "depth" is how deep the filter is nested where it holds the selector.
 */
Expression *
sbmsg_selector_parse(const char *text, int depth)
{
	Parser parser;
	Expression *condition = sbmsg_make_constant(integer_value(VALUE_BOOLEAN, true));

	sbmsg_parser_start(&parser, "selector", text, NULL);
	parser.depth = depth;
	advance(&parser);
	if (parser.scanner.token.kind != TOKEN_END)
		condition = parse_or(&parser);
	if (parser.scanner.token.kind != TOKEN_END)
		refuse(&parser, "syntax error", NULL);
	return sbmsg_make_expression(EXPR_SELECTOR,
								 list_make1(checked(&parser, condition, VALUE_BOOLEAN)));
}
