%{
/*
 * grammar.y
 *		The grammar of Service Bus's SQL filters and actions.
 *
 * Conditions and values are separate nonterminals, so that neither can stand
 * where the other is needed.
 */
#include "postgres.h"

#include "rules/parser.h"

#define YYMALLOC palloc
#define YYFREE pfree
%}

%require "3.0"
%define api.pure full
%define api.prefix {sbmsg_yy}
%expect 0
%param {Parser *parser}

%union
{
	Token token;
	Expression *expression;
	List *list;
	int integer;
	bool boolean;
}

%code
{
static int yylex(YYSTYPE *value, Parser *parser);
static void yyerror(Parser *parser, const char *message);
}

%token START_FILTER START_ACTION TWO_TO_THE_63 STRAY
%token AND OR IS IN_P ESCAPE EXISTS TRUE_P FALSE_P NULL_P SET REMOVE
%token EQUAL UNEQUAL LESS LESS_OR_EQUAL GREATER GREATER_OR_EQUAL
%token <token> NOT LIKE WORD_P DELIMITED_NAME PARAMETER LITERAL '(' '+' '-'

%type <expression> or and not test sum product signed value property statement
%type <expression> set_property removed_property
%type <list> items statements
%type <token> name function
%type <integer> comparison sign
%type <boolean> opt_not

%%

rule_text:
	  START_FILTER or					{ parser->filter = $2; (void) yynerrs; }
	| START_ACTION statements			{ parser->action = $2; }
	| START_ACTION statements ';'		{ parser->action = $2; }
	;

statements:
	  statement							{ $$ = list_make1($1); }
	| statements separator statement	{ $$ = lappend($1, $3); }
	;

separator: ';' | ',' | %empty ;

statement:
	  SET set_property EQUAL sum		{ $$ = sbmsg_make_expression(EXPR_SET, list_make2($2, $4)); }
	| REMOVE removed_property			{ $$ = sbmsg_make_expression(EXPR_REMOVE, list_make1($2)); }
	;

or:
	  and
	| or OR and							{ $$ = sbmsg_make_chain(EXPR_OR, $1, $3); }
	;

and:
	  not
	| and AND not						{ $$ = sbmsg_make_chain(EXPR_AND, $1, $3); }
	;

not:
	  test
	| NOT								{ sbmsg_parser_descend(parser, &$1); }
	  not								{ $$ = sbmsg_make_negated(true, $3); parser->depth--; }
	;

test:
	  open or close						{ $$ = $2; }
	| EXISTS '(' property ')'			{ $$ = sbmsg_make_expression(EXPR_EXISTS, list_make1($3)); }
	| WORD_P LITERAL					{ $$ = sbmsg_make_selector(parser, &$1, &$2); }
	| property IS opt_not NULL_P
		{ $$ = sbmsg_make_negated($3, sbmsg_make_expression(EXPR_IS_NULL, list_make1($1))); }
	| sum comparison sum				{ $$ = sbmsg_make_comparison($1, $2, $3); }
	| sum opt_not IN_P '(' items ')'
		{ $$ = sbmsg_make_negated($2, sbmsg_make_expression(EXPR_IN, lcons($1, $5))); }
	| sum opt_not LIKE sum
		{ $$ = sbmsg_make_negated($2, sbmsg_make_like(parser, &$3, list_make2($1, $4))); }
	| sum opt_not LIKE sum ESCAPE sum
		{ $$ = sbmsg_make_negated($2, sbmsg_make_like(parser, &$3, list_make3($1, $4, $6))); }
	;

opt_not:
	  NOT								{ $$ = true; }
	| %empty							{ $$ = false; }
	;

comparison:
	  EQUAL								{ $$ = ORDER_EQUAL; }
	| UNEQUAL							{ $$ = ORDER_UNEQUAL; }
	| LESS								{ $$ = ORDER_LESS; }
	| LESS_OR_EQUAL						{ $$ = ORDER_LESS | ORDER_EQUAL; }
	| GREATER							{ $$ = ORDER_GREATER; }
	| GREATER_OR_EQUAL					{ $$ = ORDER_GREATER | ORDER_EQUAL; }
	;

items:
	  sum								{ $$ = list_make1($1); }
	| items ',' sum						{ $$ = lappend($1, $3); }
	;

sum:
	  product
	| sum '+' product					{ $$ = sbmsg_make_arithmetic(parser, $1, '+', $3); }
	| sum '-' product					{ $$ = sbmsg_make_arithmetic(parser, $1, '-', $3); }
	;

product:
	  signed
	| product '*' signed				{ $$ = sbmsg_make_arithmetic(parser, $1, '*', $3); }
	| product '/' signed				{ $$ = sbmsg_make_arithmetic(parser, $1, '/', $3); }
	| product '%' signed				{ $$ = sbmsg_make_arithmetic(parser, $1, '%', $3); }
	;

signed:
	  value
	| sign signed						{ $$ = sbmsg_make_signed($1, $2); parser->depth--; }
	| '-' TWO_TO_THE_63					{ $$ = sbmsg_make_constant(integer_value(VALUE_INTEGER, PG_INT64_MIN)); }
	;

sign:
	  '+'								{ $$ = EXPR_PLUS; sbmsg_parser_descend(parser, &$1); }
	| '-'								{ $$ = EXPR_MINUS; sbmsg_parser_descend(parser, &$1); }
	;

value:
	  LITERAL							{ $$ = sbmsg_make_constant($1.value); }
	| TRUE_P							{ $$ = sbmsg_make_constant(integer_value(VALUE_BOOLEAN, true)); }
	| FALSE_P							{ $$ = sbmsg_make_constant(integer_value(VALUE_BOOLEAN, false)); }
	| NULL_P							{ $$ = sbmsg_make_constant(null_value()); }
	| PARAMETER							{ $$ = sbmsg_make_parameter(parser, &$1); }
	| property
	| function open close				{ $$ = sbmsg_make_call(parser, &$1, NULL); }
	| function open sum close			{ $$ = sbmsg_make_call(parser, &$1, $3); }
	| open sum close					{ $$ = $2; }
	;

/* Checked at once, since an unknown function's arguments may not parse. */
function:
	  WORD_P							{ $$ = $1; sbmsg_function_named(parser, &$1); }
	;

property:
	  name								{ $$ = sbmsg_make_property(parser, NULL, &$1, ACCESS_READ); }
	| WORD_P '.' name					{ $$ = sbmsg_make_property(parser, &$1, &$3, ACCESS_READ); }
	;

set_property:
	  name								{ $$ = sbmsg_make_property(parser, NULL, &$1, ACCESS_SET); }
	| WORD_P '.' name					{ $$ = sbmsg_make_property(parser, &$1, &$3, ACCESS_SET); }
	;

removed_property:
	  name								{ $$ = sbmsg_make_property(parser, NULL, &$1, ACCESS_REMOVE); }
	| WORD_P '.' name					{ $$ = sbmsg_make_property(parser, &$1, &$3, ACCESS_REMOVE); }
	;

name: WORD_P | DELIMITED_NAME ;

open: '('								{ sbmsg_parser_descend(parser, &$1); } ;
close: ')'								{ parser->depth--; } ;

%%

static const struct
{
	const char *spelling;
	int code;
} fixed_tokens[] = {
	{"and", AND}, {"or", OR}, {"not", NOT}, {"is", IS}, {"in", IN_P},
	{"like", LIKE}, {"escape", ESCAPE}, {"exists", EXISTS},
	{"true", TRUE_P}, {"false", FALSE_P}, {"null", NULL_P},
	{"set", SET}, {"remove", REMOVE},
	{"=", EQUAL}, {"<>", UNEQUAL}, {"!=", UNEQUAL},
	{"<", LESS}, {"<=", LESS_OR_EQUAL}, {">", GREATER}, {">=", GREATER_OR_EQUAL},
	{"+", '+'}, {"-", '-'}, {"*", '*'}, {"/", '/'}, {"%", '%'},
	{"(", '('}, {")", ')'}, {",", ','}, {";", ';'}, {".", '.'},
};

static int
fixed_token_code(const Token *token, int otherwise)
{
	for (size_t i = 0; i < lengthof(fixed_tokens); i++)
	{
		if (is_word(token->start, token->length, fixed_tokens[i].spelling))
			return fixed_tokens[i].code;
	}
	return otherwise;
}

static int
yylex(YYSTYPE *value, Parser *parser)
{
	int start_token = parser->start_token;

	if (start_token != 0)
	{
		parser->start_token = 0;
		return start_token;
	}

	sbmsg_scanner_advance(&parser->scanner);
	value->token = parser->scanner.token;
	switch (value->token.kind)
	{
		case TOKEN_WORD:
			return fixed_token_code(&value->token, WORD_P);
		case TOKEN_SYMBOL:
			return fixed_token_code(&value->token, STRAY);
		case TOKEN_DELIMITED_NAME:
			return DELIMITED_NAME;
		case TOKEN_PARAMETER:
			return PARAMETER;
		case TOKEN_LITERAL:
			return LITERAL;
		case TOKEN_TWO_TO_THE_63:
			return TWO_TO_THE_63;
		case TOKEN_END:
			break;
	}
	return 0;
}

/* The limit on nesting keeps bison's stack small, so the error is one of syntax. */
static void
yyerror(Parser *parser, const char *message)
{
	sbmsg_scanner_refuse_token(&parser->scanner);
}

/* Parses a definition's filter into parser->filter, or raises an error that points into it. */
void
sbmsg_parse_filter(Parser *parser, const RuleDefinition *definition, PropertySet *parameters)
{
	sbmsg_parser_start(parser, "filter", definition->filter, parameters);
	parser->start_token = START_FILTER;
	yyparse(parser);
	sbmsg_parser_finish(parser, definition);
}

/* Parses a definition's action into parser->action, or raises an error that points into it. */
void
sbmsg_parse_action(Parser *parser, const RuleDefinition *definition, PropertySet *parameters)
{
	sbmsg_parser_start(parser, "action", definition->action, parameters);
	parser->start_token = START_ACTION;
	yyparse(parser);
	sbmsg_parser_finish(parser, definition);
}
