/*
 * parser.h
 *		Parsing filters and actions.  The grammar is in grammar.y, and what
 *		its rules do is in parser.c.
 */
#ifndef SBMSG_PARSER_H
#define SBMSG_PARSER_H

#include "rules/scanner.h"
#include "rules/tree.h"

/* What a rule does with a property that it names. */
typedef enum Access
{
	ACCESS_READ,
	ACCESS_SET,
	ACCESS_REMOVE
} Access;

/* Something that parses, but can only fail on a message.  See RuleDefinition. */
typedef struct Mistake
{
	Token token;
	const char *problem;
	const char *hint;
} Mistake;

typedef struct Parser
{
	Scanner scanner;
	PropertySet *parameters;
	int start_token; /* tells the grammar which language to read */
	int depth;
	Mistake mistake; /* the first, if it has a problem */

	/* The results */
	Expression *filter;
	List *action;
	bool varies;   /* it reads the message, or makes a uuid */
	bool computes; /* it has operators or functions that make values */
} Parser;

extern void sbmsg_parse_filter(Parser *parser, const RuleDefinition *definition,
							   PropertySet *parameters);
extern void sbmsg_parse_action(Parser *parser, const RuleDefinition *definition,
							   PropertySet *parameters);

/* For the grammar */
extern void sbmsg_parser_start(Parser *parser, const char *what, const char *text,
							   PropertySet *parameters);
extern void sbmsg_parser_finish(Parser *parser, const RuleDefinition *definition);
extern void sbmsg_parser_descend(Parser *parser, const Token *token);
extern Expression *sbmsg_make_expression(ExpressionKind kind, List *operands);
extern Expression *sbmsg_make_chain(ExpressionKind kind, Expression *left, Expression *right);
extern Expression *sbmsg_make_negated(bool negate, Expression *condition);
extern Expression *sbmsg_make_comparison(Expression *left, int true_for, Expression *right);
extern Expression *sbmsg_make_like(Parser *parser, const Token *keyword, List *operands);
extern Expression *sbmsg_make_arithmetic(Parser *parser, Expression *left, char symbol,
										 Expression *right);
extern Expression *sbmsg_make_signed(ExpressionKind sign, Expression *value);
extern Expression *sbmsg_make_selector(Parser *parser, const Token *word, const Token *text);
extern Expression *sbmsg_make_constant(Value value);
extern Expression *sbmsg_make_parameter(Parser *parser, const Token *name);
extern Expression *sbmsg_make_property(Parser *parser, const Token *scope, const Token *name,
									   Access access);
extern ExpressionKind sbmsg_function_named(Parser *parser, const Token *name);
extern Expression *sbmsg_make_call(Parser *parser, const Token *name, Expression *argument);

#endif
