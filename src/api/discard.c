/*
 * discard.c
 *		Refuses a query that would discard messages that it has deleted.
 *
 * A function makes all its rows before the rest of the query sees one.  So in mode
 * receive_and_delete, a row that a LIMIT or a condition then leaves out is a lost message.  Before
 * deleting anything, we follow our rows up the running plan.  A planner support function would see
 * the query too, but not the mode or the limits when those are parameters.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "api/discard.h"

/* What one plan node passes upward of the deleted messages. */
typedef struct Flow
{
	bool has_all;		/* every one of them; otherwise the rest is unset */
	int64 max_rows;		/* that the node can return in one scan */
	bool is_one_by_one; /* none is deleted until the row before it has been taken */
	bool is_summary;	/* they have been aggregated or grouped */
} Flow;

/* The search of one statement's plan. */
typedef struct Tracing
{
	const Expr *call;
	int max_messages;
	ExprContext *context;
	const PlannedStmt *statement;
	Flow **subplan_flows;	   /* by plan id; NULL until it has been traced */
	Bitmapset *whole_subplans; /* those that are read to their end, unlike that of an EXISTS */
	bool is_stored;			   /* all the messages reach an INSERT, UPDATE, DELETE or MERGE */
	const char *clause;		   /* that would discard some, if any has been met */
} Tracing;

#define NO_FLOW ((Flow){.has_all = false})
#define UNBOUNDED PG_INT64_MAX
#define UNKNOWN_LIMIT (-1)

static Flow trace(Tracing *tracing, const Plan *plan);

static Flow
discarded_by(Tracing *tracing, const char *clause)
{
	tracing->clause = clause;
	return NO_FLOW;
}

/* Is this the node that calls our function? */
static bool
makes_call(const Plan *plan, const Expr *call)
{
	ListCell *cell;

	foreach(cell, IsA(plan, FunctionScan) ? ((const FunctionScan *) plan)->functions : NIL)
	{
		if (lfirst_node(RangeTblFunction, cell)->funcexpr == (const Node *) call)
			return true;
	}
	foreach(cell, IsA(plan, ProjectSet) ? plan->targetlist : NIL)
	{
		if (lfirst_node(TargetEntry, cell)->expr == call)
			return true;
	}
	return false;
}

/* A plain aggregate reads all its input, and returns exactly one row. */
static bool
is_plain_aggregate(const Plan *plan)
{
	return IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_PLAIN;
}

/* Is the node certain to return at least one row?  In doubt, the answer is no. */
static bool
always_returns_row(const Plan *plan)
{
	ListCell *cell;

	check_stack_depth();
	if (plan->qual != NIL)
		return false;
	switch (nodeTag(plan))
	{
		case T_FunctionScan:
			foreach(cell, ((const FunctionScan *) plan)->functions)
			{
				if (!expression_returns_set(lfirst_node(RangeTblFunction, cell)->funcexpr))
					return true;
			}
			return false;
		case T_Append:
			foreach(cell, ((const Append *) plan)->appendplans)
			{
				if (always_returns_row(lfirst(cell)))
					return true;
			}
			return false;
		case T_ValuesScan:
			return true;
		case T_SubqueryScan:
			return always_returns_row(((const SubqueryScan *) plan)->subplan);
		case T_Result:
			return ((const Result *) plan)->resconstantqual == NULL &&
				   (plan->lefttree == NULL || always_returns_row(plan->lefttree));
		case T_Material:
		case T_Memoize:
		case T_Sort:
			return always_returns_row(plan->lefttree);
		default:
			return is_plain_aggregate(plan);
	}
}

static bool
join_may_discard(const Join *join, bool from_outer_side)
{
	JoinType keeps_our_side = from_outer_side ? JOIN_LEFT : JOIN_RIGHT;

	if (join->jointype == keeps_our_side || join->jointype == JOIN_FULL)
		return false;
	if (!IsA(join, NestLoop) || join->joinqual != NIL ||
		(join->jointype != JOIN_INNER && join->jointype != JOIN_LEFT))
		return true;

	/*
	 * A nested loop runs its inner side only for a row of the outer, and pairs that with all that
	 * it returns.
	 */
	return from_outer_side && !always_returns_row(join->plan.righttree);
}

static Flow
trace_join(Tracing *tracing, const Join *join)
{
	Flow outer = trace(tracing, join->plan.lefttree);
	Flow inner = trace(tracing, join->plan.righttree);

	if (outer.has_all && !join_may_discard(join, true))
		return (Flow){true, UNBOUNDED, false, outer.is_summary};
	if (inner.has_all && !join_may_discard(join, false))
		return (Flow){true, UNBOUNDED, inner.is_one_by_one && IsA(join, NestLoop),
					  inner.is_summary};
	return outer.has_all || inner.has_all ? discarded_by(tracing, "a join condition") : NO_FLOW;
}

/* Traces the inputs of a node that returns the rows of all of them. */
static Flow
trace_any(Tracing *tracing, const List *plans, bool reads_lazily)
{
	Flow result = NO_FLOW;
	ListCell *cell;

	foreach(cell, plans)
	{
		Flow flow = trace(tracing, lfirst(cell));

		if (flow.has_all)
			result = (Flow){true, UNBOUNDED, flow.is_one_by_one && reads_lazily, flow.is_summary};
	}
	return result;
}

static Flow
trace_subplan(Tracing *tracing, int plan_id)
{
	if (tracing->subplan_flows[plan_id] == NULL)
	{
		Flow *flow = palloc(sizeof(Flow));

		*flow = trace(tracing, list_nth(tracing->statement->subplans, plan_id - 1));
		tracing->subplan_flows[plan_id] = flow;
	}
	return *tracing->subplan_flows[plan_id];
}

/*
 * Does an expression use a parameter that another node sets?  That has no value until it has run.
 */
static bool
reads_other_node(Node *expression, void *unused)
{
	if (expression == NULL)
		return false;
	if (IsA(expression, Param))
		return ((const Param *) expression)->paramkind != PARAM_EXTERN;
	return expression_tree_walker(expression, reads_other_node, NULL);
}

/*
 * Returns the value of a LIMIT or OFFSET, or UNKNOWN_LIMIT if evaluating it a second time could do
 * harm or give another.
 */
static int64
evaluate_limit(const Tracing *tracing, Node *expression, int64 if_absent)
{
	Datum value;
	bool is_null;

	if (expression == NULL)
		return if_absent;
	if (contain_subplans(expression) || contain_volatile_functions(expression) ||
		reads_other_node(expression, NULL))
		return UNKNOWN_LIMIT;
	value = ExecEvalExpr(ExecInitExpr((Expr *) expression, NULL), tracing->context, &is_null);
	return is_null ? if_absent : DatumGetInt64(value);
}

static Flow
pass_limit(Tracing *tracing, const Limit *limit, Flow flow)
{
	if (evaluate_limit(tracing, limit->limitOffset, 0) != 0)
		return discarded_by(tracing, "OFFSET");
	if (!flow.is_one_by_one &&
		evaluate_limit(tracing, limit->limitCount, UNBOUNDED) < flow.max_rows)
		return discarded_by(tracing, "LIMIT");
	return flow;
}

/* What a node reads of the messages, before it applies its own conditions. */
static Flow
trace_input(Tracing *tracing, const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_NestLoop:
		case T_HashJoin:
		case T_MergeJoin:
			return trace_join(tracing, (const Join *) plan);
		case T_Append:
			return trace_any(tracing, ((const Append *) plan)->appendplans, true);
		case T_MergeAppend:
			return trace_any(tracing, ((const MergeAppend *) plan)->mergeplans, false);
		case T_CustomScan:
			return trace_any(tracing, ((const CustomScan *) plan)->custom_plans, false);
		case T_SubqueryScan:
			return trace(tracing, ((const SubqueryScan *) plan)->subplan);
		case T_CteScan:
			return trace_subplan(tracing, ((const CteScan *) plan)->ctePlanId);
		case T_Limit:
		case T_Result:
			return trace(tracing, plan->lefttree);
		case T_RecursiveUnion:
		case T_SetOp:
			return trace_any(tracing, list_make2(plan->lefttree, plan->righttree), false);
		default:
		{
			/* Such a node, a sort for instance, adds no rows but may read ahead. */
			Flow flow = trace(tracing, plan->lefttree);

			flow.is_one_by_one = false;
			return flow;
		}
	}
}

static bool
note_whole_subplans(Node *expression, Tracing *tracing)
{
	if (expression == NULL)
		return false;
	if (IsA(expression, SubPlan))
	{
		const SubPlan *subplan = (const SubPlan *) expression;
		SubLinkType type = subplan->subLinkType;

		if (type == EXPR_SUBLINK || type == MULTIEXPR_SUBLINK || type == ARRAY_SUBLINK ||
			type == CTE_SUBLINK)
			tracing->whole_subplans = bms_add_member(tracing->whole_subplans, subplan->plan_id);
	}
	return expression_tree_walker(expression, note_whole_subplans, tracing);
}

/*
 * Names what may have this node return nothing for a row that it reads, apart from a join or a
 * limit.
 */
static const char *
discarding_clause(const Tracing *tracing, const Plan *plan)
{
	if (plan->qual != NIL ||
		(IsA(plan, WindowAgg) && ((const WindowAgg *) plan)->runCondition != NIL))
		return IsA(plan, Agg) || IsA(plan, Group) ? "HAVING" : "WHERE";
	if (IsA(plan, Unique) && ((const Unique *) plan)->numCols < list_length(plan->targetlist))
		return "DISTINCT ON";
	if (IsA(plan, SetOp))
		return "INTERSECT or EXCEPT";
	if (IsA(plan, ProjectSet) && !makes_call(plan, tracing->call))
		return "a set-returning function";
	return NULL;
}

/* Returns what a node passes upward, and notes any clause of it that would discard messages. */
static Flow
trace(Tracing *tracing, const Plan *plan)
{
	const char *clause;
	Flow flow;

	check_stack_depth();
	if (plan == NULL)
		return NO_FLOW;
	note_whole_subplans((Node *) plan->initPlan, tracing);
	note_whole_subplans((Node *) plan->targetlist, tracing);
	if (makes_call(plan, tracing->call))
		flow = (Flow){true, plan->lefttree ? UNBOUNDED : tracing->max_messages,
					  tracing->max_messages == 1};
	else
		flow = trace_input(tracing, plan);
	if (!flow.has_all)
		return NO_FLOW;

	if (IsA(plan, ModifyTable))
	{
		tracing->is_stored |= !flow.is_summary;
		return NO_FLOW;
	}
	clause = discarding_clause(tracing, plan);
	if (clause != NULL)
		return discarded_by(tracing, clause);
	flow.is_summary |= IsA(plan, Agg) || IsA(plan, Group) || IsA(plan, Unique);
	if (is_plain_aggregate(plan))
		flow.max_rows = 1;
	return IsA(plan, Limit) ? pass_limit(tracing, (const Limit *) plan, flow) : flow;
}

/*
 * Returns the clause that would discard messages, or NULL.  A WITH query may have
 * several readers, and it is enough if one of them returns or stores every row.
 */
static const char *
find_discarding_clause(Tracing *tracing)
{
	int subplan_count = list_length(tracing->statement->subplans);
	Flow result;

	tracing->subplan_flows = palloc0((subplan_count + 1) * sizeof(Flow *));
	result = trace(tracing, tracing->statement->planTree);
	for (int plan_id = 1; plan_id <= subplan_count; plan_id++)
		trace_subplan(tracing, plan_id);
	for (int plan_id = 1; plan_id <= subplan_count; plan_id++)
	{
		if (tracing->subplan_flows[plan_id]->has_all &&
			!bms_is_member(plan_id, tracing->whole_subplans))
			tracing->clause = "IN or EXISTS";
	}
	return (result.has_all && !result.is_summary) || tracing->is_stored ? NULL : tracing->clause;
}

/*
 * Raises an error if the running query could leave out some of the rows of a set-returning call,
 * which is about to delete and return up to so many messages.
 */
void
sbmsg_discard_refuse_query(FunctionCallInfo fcinfo, int max_messages)
{
	ExprContext *context = castNode(ReturnSetInfo, fcinfo->resultinfo)->econtext;
	Tracing tracing = {(const Expr *) fcinfo->flinfo->fn_expr, max_messages, context};
	const char *clause;

	if (context->ecxt_estate == NULL || context->ecxt_estate->es_plannedstmt == NULL)
		return;
	tracing.statement = context->ecxt_estate->es_plannedstmt;
	clause = find_discarding_clause(&tracing);
	if (clause != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot apply %s to messages that are received in mode \"receive_and_delete\"", clause),
				 errdetail("The messages that the query left out would be deleted all the same."),
				 errhint("Size the batch with max_messages, and join with LEFT JOIN.  To choose among messages, "
						 "use mode \"peek_lock\" or a subscription's filter.")));
}
