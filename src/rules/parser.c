/*
 * parser.c
 *		What the grammar's rules do: check what a grammar cannot, and build
 *		the tree.
 */
#include "postgres.h"

#include "rules/parser.h"
#include "rules/selector.h"

/*
 * Prepares to parse a text, or refuses it as too long.  Errors call it "what".  The parameters may
 * be NULL.  The tree will point into a copy of the text.
 */
void
sbmsg_parser_start(Parser *parser, const char *what, const char *text, PropertySet *parameters)
{
	if (strnlen(text, MAX_RULE_TEXT_BYTES + 1) > MAX_RULE_TEXT_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s is longer than %d bytes", what, MAX_RULE_TEXT_BYTES),
				 errhint("Split it into several rules.")));

	*parser = (Parser){.parameters = parameters};
	sbmsg_scanner_start(&parser->scanner, what, pstrdup(text));
}

/*
 * Refuses a new rule that has a mistake.  Waiting until now lets a syntax error be reported first.
 */
void
sbmsg_parser_finish(Parser *parser, const RuleDefinition *definition)
{
	const Mistake *mistake = &parser->mistake;

	if (mistake->problem != NULL && !definition->is_stored)
		sbmsg_scanner_refuse(&parser->scanner, &mistake->token, ERRCODE_INVALID_PARAMETER_VALUE,
							 mistake->problem, mistake->hint);
}

static void
note_mistake(Parser *parser, const Token *token, const char *problem, const char *hint)
{
	if (parser->mistake.problem == NULL)
		parser->mistake = (Mistake){*token, problem, hint};
}

/* Counts the level of nesting that a token opens, and refuses the rule if that is too deep. */
void
sbmsg_parser_descend(Parser *parser, const Token *token)
{
	if (++parser->depth > MAX_RULE_DEPTH)
		sbmsg_scanner_refuse(
			&parser->scanner, token, ERRCODE_INVALID_PARAMETER_VALUE,
			"more than " CppAsString2(MAX_RULE_DEPTH) " levels of nesting",
			"A chain of ANDs or of ORs needs no parentheses, and can be of any length.");
}

/* Returns a new node, which takes over the list of operands. */
Expression *
sbmsg_make_expression(ExpressionKind kind, List *operands)
{
	Expression *expression = palloc0(sizeof(Expression));

	expression->kind = kind;
	expression->operands = operands;
	return expression;
}

/*
 * Joins two operands.  If the left one is already a node of this kind, it gains an operand instead,
 * so that a long chain does not make a deep tree.
 */
Expression *
sbmsg_make_chain(ExpressionKind kind, Expression *left, Expression *right)
{
	if (left->kind != kind)
		return sbmsg_make_expression(kind, list_make2(left, right));
	left->operands = lappend(left->operands, right);
	return left;
}

/* Returns the condition, under a NOT if "negate" is true. */
Expression *
sbmsg_make_negated(bool negate, Expression *condition)
{
	return negate ? sbmsg_make_expression(EXPR_NOT, list_make1(condition)) : condition;
}

/* Returns a comparison.  "true_for" has a bit for each Ordering that makes it true. */
Expression *
sbmsg_make_comparison(Expression *left, int true_for, Expression *right)
{
	Expression *comparison = sbmsg_make_expression(EXPR_COMPARE, list_make2(left, right));

	comparison->true_for = true_for;
	return comparison;
}

/*
 * Returns a LIKE of the value, the pattern and perhaps the escape.  Notes a mistake if either of
 * the last two is a constant that is not a string.
 */
Expression *
sbmsg_make_like(Parser *parser, const Token *keyword, List *operands)
{
	Expression *like = sbmsg_make_expression(EXPR_LIKE, operands);

	for (int i = 1; i < list_length(operands); i++)
	{
		const Expression *given = operand(like, i);

		if (given->kind == EXPR_CONSTANT && given->constant.kind != VALUE_STRING &&
			given->constant.kind != VALUE_NULL)
			note_mistake(parser, keyword,
						 i == 1 ? "pattern that is not a string" : "escape that is not a string",
						 "Put it in single quotes.");
	}
	return like;
}

/*
 * Returns a binary operation.  The grammar has the left side computed first whatever its operators,
 * so the right side can join the left one's chain.
 */
Expression *
sbmsg_make_arithmetic(Parser *parser, Expression *left, char symbol, Expression *right)
{
	parser->computes = true;
	right->joined_by = symbol;
	return sbmsg_make_chain(EXPR_ARITHMETIC, left, right);
}

/* Applies a unary sign.  A signed number stays a constant, which the index can use. */
Expression *
sbmsg_make_signed(ExpressionKind sign, Expression *value)
{
	Value *constant = &value->constant;

	if (value->kind == EXPR_CONSTANT && constant->kind == VALUE_INTEGER &&
		constant->integer != PG_INT64_MIN)
		constant->integer *= sign == EXPR_MINUS ? -1 : 1;
	else if (value->kind == EXPR_CONSTANT && constant->kind == VALUE_DOUBLE)
		constant->real *= sign == EXPR_MINUS ? -1 : 1;
	else
		return sbmsg_make_expression(sign, list_make1(value));

	/* The negative of an unsigned parameter would not fit its type. */
	value->declared_type = NULL;
	return value;
}

/* Returns a node for a value, whose bytes must last as long as the tree. */
Expression *
sbmsg_make_constant(Value value)
{
	Expression *constant = sbmsg_make_expression(EXPR_CONSTANT, NIL);

	constant->constant = value;
	return constant;
}

static PropertyName
name_in(const Token *token)
{
	return sbmsg_name_make(token->value.bytes, token->value.length);
}

static bool
token_is_word(const Token *token, const char *word)
{
	return is_word(token->start, token->length, word);
}

/* Returns the condition JMS 'text', and refuses any other word before a literal. */
Expression *
sbmsg_make_selector(Parser *parser, const Token *word, const Token *text)
{
	if (!token_is_word(word, "jms") || text->value.kind != VALUE_STRING)
		sbmsg_scanner_refuse(&parser->scanner, text, ERRCODE_SYNTAX_ERROR, "syntax error", NULL);
	parser->varies = true;
	parser->computes = true;
	return sbmsg_selector_parse(pnstrdup(text->value.bytes, text->value.length), parser->depth);
}

/* Returns a constant with a parameter's value and type.  Refuses a parameter that has no value. */
Expression *
sbmsg_make_parameter(Parser *parser, const Token *name)
{
	PropertyName wanted = name_in(name);
	Property *parameter =
		parser->parameters != NULL ? sbmsg_property_find(parser->parameters, &wanted) : NULL;
	Expression *constant;

	if (parameter == NULL)
		sbmsg_scanner_refuse(&parser->scanner, name, ERRCODE_INVALID_PARAMETER_VALUE,
							 "parameter without a value",
							 "Give it one in the argument \"parameters\".");
	constant = sbmsg_make_constant(sbmsg_property_value(parser->parameters, parameter));
	constant->declared_type = parameter->type;
	return constant;
}

/* Like Service Bus, we accept a REMOVE of any system property, and fail on each message. */
static void
check_access(Parser *parser, const Token *name, Source source, Access access)
{
	if (access == ACCESS_READ && source == SOURCE_UNKNOWN)
		note_mistake(parser, name, "unknown system property",
					 "Check its spelling, or leave out \"sys.\" for a user property.");
	if (access == ACCESS_SET && !source_is_settable(source))
		note_mistake(
			parser, name,
			source == SOURCE_UNKNOWN ? "unknown system property" : "read-only system property",
			"An action can set Label, To, ReplyTo, ContentType, MessageId, CorrelationId, SessionId, "
			"ReplyToSessionId, PartitionKey, TimeToLive and ScheduledEnqueueTimeUtc.");
}

/*
 * Returns a reference to a property; the scope is NULL if the name has none.  Refuses an unknown
 * scope, and notes a mistake if the property cannot be accessed in this way.
 */
Expression *
sbmsg_make_property(Parser *parser, const Token *scope, const Token *name, Access access)
{
	Expression *expression = sbmsg_make_expression(EXPR_PROPERTY, NIL);
	Reference *property = &expression->property;

	parser->varies = true;
	property->name = name_in(name);
	if (scope == NULL || token_is_word(scope, "user"))
		property->source = SOURCE_USER;
	else if (token_is_word(scope, "sys"))
		property->source = sbmsg_system_source(&property->name);
	else
		sbmsg_scanner_refuse(
			&parser->scanner, scope, ERRCODE_SYNTAX_ERROR, "unknown scope",
			"The scopes are sys and user. Put a name that holds a dot in square brackets.");
	check_access(parser, name, property->source, access);
	return expression;
}

/* Returns the kind of node for a call of that function, or refuses an unknown name. */
ExpressionKind
sbmsg_function_named(Parser *parser, const Token *name)
{
	if (token_is_word(name, "newid"))
		return EXPR_NEWID;
	if (!token_is_word(name, "property") && !token_is_word(name, "p"))
		sbmsg_scanner_refuse(&parser->scanner, name, ERRCODE_SYNTAX_ERROR, "unknown function",
							 "The functions are newid(), property(name) and p(name).");
	return EXPR_PROPERTY_NAMED;
}

/* Returns a call, whose argument is NULL if it has none.  Refuses a wrong number of arguments. */
Expression *
sbmsg_make_call(Parser *parser, const Token *name, Expression *argument)
{
	ExpressionKind kind = sbmsg_function_named(parser, name);

	if ((kind == EXPR_NEWID) != (argument == NULL))
		sbmsg_scanner_refuse(&parser->scanner, name, ERRCODE_SYNTAX_ERROR,
							 "wrong number of arguments",
							 "The functions are newid(), property(name) and p(name).");
	parser->varies = true;
	parser->computes = true;
	return sbmsg_make_expression(kind, argument != NULL ? list_make1(argument) : NIL);
}
