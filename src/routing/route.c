/*
 * route.c
 *		Works out a message's final resting places, and stores it there.
 *
 * Sending, activation, draining and explain_route all come this way.  Planning
 * follows rules and forwards, and writes nothing; storing then writes only at
 * the ends of the chains.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "entity/forward.h"
#include "entity/lifetime.h"
#include "lane/sweep.h"
#include "message/dead_letter_reason.h"
#include "routing/message_id.h"
#include "routing/reservation.h"
#include "routing/route.h"
#include "routing/topic.h"
#include "rules/properties.h"
#include "session/ticket.h"
#include "stats/counts.h"
#include "stats/quota.h"
#include "storage/body.h"
#include "storage/cache.h"
#include "storage/message.h"

/* A smaller body fits in the row, where it is cheaper to read and to free. */
#define MIN_SHARED_BODY 1024

/*
 * Topics that forward to one another multiply a message at every hop.  Past so
 * many steps, a copy is out of hops if it comes round to where it has been; past
 * the second figure, also if it comes to a topic where any copy has been.
 */
#define MAX_LOOPING_STEPS 10000
#define MAX_REPEATING_STEPS 40000

/* What a route has done at an entity so far. */
typedef struct Visit
{
	EntityId entity;
	int64 bytes;
	bool was_entered;
} Visit;

typedef struct Event
{
	EntityId entity;
	Counter total;
	const DuplicateCheck *check; /* it does not happen if this is shut */
} Event;

static const char *const refusal_reasons[] = {
	[REFUSED_MISSING] = "MessagingEntityNotFound",
	[REFUSED_SUSPENDED] = "MessagingEntityNotFound",
	[REFUSED_DISABLED] = "MessagingEntityDisabled",
	[REFUSED_FULL] = "QuotaExceeded",
	[REFUSED_NO_SESSION] = "Session id is null."};

static const char *const refusal_causes[] = {
	[REFUSED_MISSING] = "does not exist",
	[REFUSED_SUSPENDED] = "was made again, and the role that set the forward does not manage it",
	[REFUSED_DISABLED] = "is disabled for sending",
	[REFUSED_FULL] = "is full"};

static Size
varlena_bytes(const void *value)
{
	return value ? VARSIZE_ANY_EXHDR(value) : 0;
}

/* What a message counts for, toward limits.  Refuses oversized properties. */
int32
sbmsg_content_size(const Content *content)
{
	Size size = sbmsg_content_check_limits(content) + varlena_bytes(content->body) + varlena_bytes(content->envelope);

	return (int32) Min(size, PG_INT32_MAX);
}

static Duration
ttl_within(const Entity *entity, Duration ttl)
{
	return entity->default_ttl != 0 && (ttl == 0 || entity->default_ttl < ttl) ? entity->default_ttl : ttl;
}

static Copy
passing(Copy copy, const Entity *entity)
{
	Trail *trail = palloc(sizeof(Trail));

	*trail = (Trail){entity, copy.trail};
	copy.trail = trail;
	copy.ttl = ttl_within(entity, copy.ttl);
	return copy;
}

static TimestampTz
schedule_of(const Route *route, const Copy *copy)
{
	return copy->is_rescheduled ? copy->scheduled_at : route->scheduled_at;
}

/* Has an action scheduled the copy for a time that is yet to come? */
static bool
is_delayed(const Route *route, const Copy *copy)
{
	return copy->is_rescheduled && copy->scheduled_at != NEVER && copy->scheduled_at > route->store->now;
}

/* Prepares to route a stored message on from its entity. */
void
sbmsg_route_resume(Route *route, Copy *copy, Store *store, const Entity *entity, const Message *message)
{
	Message readable = *message;
	TimestampTz ttl_start = sbmsg_message_subqueue(message) == SUBQUEUE_SCHEDULED ? message->scheduled_at : message->enqueued_at;

	sbmsg_message_detoast(&readable);
	if (message->body_id != 0)
		sbmsg_body_load(store, message->body_id, &readable.content);
	readable.content.body = pg_detoast_datum_packed(readable.content.body);
	if (readable.content.envelope != NULL)
		readable.content.envelope = pg_detoast_datum_packed(readable.content.envelope);

	*route = (Route){
		.store = store,
		.enqueued_sequence_number = message->enqueued_sequence_number,
		.ignores_duplicates = message->failures.was_redriven,
		.scheduled_at = message->scheduled_at,
		.body_id = message->body_id};
	*copy = passing((Copy){
						.content = readable.content,
						.failures = message->failures,
						.ttl = message->expires_at == NEVER ? 0 : message->expires_at - ttl_start,
						.size = message->size,
						.hops = message->hop_count},
					entity);
}

static Visit *
visit_to(Route *route, EntityId entity)
{
	Visit *visit;
	bool found;

	if (route->visits == NULL)
	{
		HASHCTL options = {.keysize = sizeof(EntityId), .entrysize = sizeof(Visit), .hcxt = CurrentMemoryContext};

		route->visits = hash_create("sbmsg route", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	visit = hash_search(route->visits, &entity, HASH_ENTER, &found);
	if (!found)
		*visit = (Visit){entity};
	return visit;
}

/* Notes what happens to a copy at the head of its trail. */
static void
plan_event(Route *route, const Copy *copy, Counter total)
{
	Event *event = palloc(sizeof(Event));

	*event = (Event){copy->trail->entity->id, total, copy->check};
	route->events = lappend(route->events, event);
}

static void
deliver(Route *route, Copy copy, Subqueue subqueue)
{
	Delivery *delivery = palloc(sizeof(Delivery));

	*delivery = (Delivery){copy, subqueue};
	route->deliveries = lappend(route->deliveries, delivery);
	if (route->visits != NULL)
		visit_to(route, copy.trail->entity->root)->bytes += copy.size;
}

static bool
checks_id(const Route *route, const Entity *entity, const text *message_id)
{
	return entity->duplicate_window != 0 && sbmsg_message_id_is_set(message_id) && !route->ignores_duplicates;
}

/* A retry takes no room, and its sender must not think that the first try failed. */
static bool
is_known_duplicate(Route *route, const Entity *destination, const Copy *copy)
{
	const text *message_id = copy->content.fields[FIELD_MESSAGE_ID];
	int64 earlier;

	if (!checks_id(route, destination, message_id) ||
		sbmsg_message_id_is_generated(message_id, route->enqueued_sequence_number))
		return false;
	earlier = sbmsg_reservations_lookup(route->store, route->reservations, destination, message_id);
	return earlier != NO_EARLIER_MESSAGE && earlier != route->enqueued_sequence_number;
}

static bool
lacks_session(const Entity *entity, const Copy *copy)
{
	return entity->requires_session && copy->content.fields[FIELD_SESSION_ID] == NULL;
}

/* The destination is NULL if its path leads nowhere. */
Admission
sbmsg_route_admission(Route *route, const Entity *destination, const Copy *copy)
{
	int64 bytes = copy->size;

	if (destination == NULL || sbmsg_lifetime_is_over(route->store, destination) ||
		(!route->is_dry_run && !sbmsg_lifetime_note_use(route->store, destination)))
		return REFUSED_MISSING;
	if (destination->send_disabled)
		return REFUSED_DISABLED;
	if (lacks_session(destination, copy))
		return REFUSED_NO_SESSION;
	if (destination->max_size_bytes != 0)
		bytes += visit_to(route, destination->id)->bytes;
	if (route->is_survey || sbmsg_quota_admits(route->store, destination, bytes))
		return ADMITTED;
	return is_known_duplicate(route, destination, copy) ? ADMITTED : REFUSED_FULL;
}

static bool
has_passed(const Copy *copy, const Entity *entity)
{
	for (const Trail *trail = copy->trail; trail != NULL; trail = trail->previous)
	{
		if (trail->entity == entity)
			return true;
	}
	return false;
}

/* Notes a copy's approach to the destination, and says whether a loop must be cut there. */
static bool
cut_loop(Route *route, const Copy *copy, const Entity *destination)
{
	Visit *visit;

	if (route->steps <= MAX_LOOPING_STEPS || destination == NULL)
		return false;
	visit = visit_to(route, destination->id);
	if (visit->was_entered && route->steps > MAX_REPEATING_STEPS)
		return true;
	visit->was_entered = destination->kind == KIND_TOPIC;
	return has_passed(copy, destination);
}

/*
 * A forwarded dead letter may have used up its hops before it died, and must still
 * get past the forwards of its destination.  So it has as many again, for as long
 * as it does not come round to where it has been.
 */
static bool
has_hops_left(const Copy *copy, const Entity *destination)
{
	return copy->hops < MAX_HOPS ||
		   (copy->failures.dead_letter_source != NULL && copy->hops < 2 * MAX_HOPS && !has_passed(copy, destination));
}

/* Do the deliveries from this one on store anything?  A rehearsal also lists the topics that make no copy. */
static bool
stores_copy(const Route *route, int first)
{
	ListCell *cell;

	for_each_from(cell, route->deliveries, first)
	{
		const Delivery *delivery = lfirst(cell);

		if (delivery->copy.trail->entity->kind != KIND_TOPIC || delivery->subqueue == SUBQUEUE_SCHEDULED)
			return true;
	}
	return false;
}

/*
 * Plans the onward way of a dead letter.  Returns false, with nothing planned, if
 * it must stay for now.  It must if it would end in a topic whose rules all pass
 * it by, for nobody would ever learn of the failure.
 */
bool
sbmsg_route_forward_dead_letter(Route *route, Copy copy)
{
	const Entity *source = copy.trail->entity;
	const Entity *destination;
	int deliveries = list_length(route->deliveries);
	int events = list_length(route->events);
	int checks = list_length(route->checks);

	if (source->forward_dead_letters_to == NULL)
		return false;
	destination = sbmsg_forward_destination(route->store, source, SUBQUEUE_DEAD, NULL);
	if (cut_loop(route, &copy, destination) || !sbmsg_route_dead_letter_may_hop(copy.hops) ||
		sbmsg_route_admission(route, destination, &copy) != ADMITTED)
		return false;

	copy.failures.dead_letter_source = cstring_to_text(source->path);
	copy.ttl = 0;
	copy.hops++;
	plan_event(route, &copy, TOTAL_FORWARDED);
	sbmsg_route_enter(route, destination, copy);
	if (stores_copy(route, deliveries))
		return true;

	route->deliveries = list_truncate(route->deliveries, deliveries);
	route->events = list_truncate(route->events, events);
	route->checks = list_truncate(route->checks, checks);
	return false;
}

static void
dead_letter(Route *route, Copy copy, const char *reason, const char *description)
{
	/* An action's delay is meant for the copy's receiver, and must not hold up news of a failure. */
	if (is_delayed(route, &copy))
		copy.is_rescheduled = false;
	sbmsg_dead_letter_reason_set(&copy.content, &copy.failures, &copy.size, reason, description);
	plan_event(route, &copy, TOTAL_DEAD_LETTERED);
	if (!sbmsg_route_forward_dead_letter(route, copy))
		deliver(route, copy, SUBQUEUE_DEAD);
}

static char *
describe_refusal(const char *destination, Admission refusal)
{
	if (refusal == REFUSED_NO_SESSION)
		return pstrdup("Session enabled entity doesn't allow a message whose session identifier is null.");
	return psprintf("The message could not be forwarded: \"%s\" %s.", destination, refusal_causes[refusal]);
}

/* Plans the hop from the head of the copy's trail to where that forwards. */
void
sbmsg_route_forward(Route *route, Copy copy)
{
	const char *path = copy.trail->entity->forward_to;
	bool is_suspended;
	const Entity *destination = sbmsg_forward_destination(route->store, copy.trail->entity, SUBQUEUE_MAIN, &is_suspended);
	Admission admission;

	if (cut_loop(route, &copy, destination) || !has_hops_left(&copy, destination))
	{
		dead_letter(route, copy, "MaxTransferHopCountExceeded",
					copy.hops < MAX_HOPS
						? psprintf("The message was multiplying in a loop through \"%s\", which was cut short of %d hops.", path, MAX_HOPS)
						: psprintf("The maximum number of allowed hops when forwarding is %d.", MAX_HOPS));
		return;
	}
	admission = is_suspended ? REFUSED_SUSPENDED : sbmsg_route_admission(route, destination, &copy);
	if (admission != ADMITTED)
	{
		dead_letter(route, copy, refusal_reasons[admission], describe_refusal(path, admission));
		return;
	}
	if (route->is_survey && destination->max_size_bytes != 0)
		dead_letter(route, copy, refusal_reasons[REFUSED_FULL], describe_refusal(path, REFUSED_FULL));
	copy.hops++;
	plan_event(route, &copy, TOTAL_FORWARDED);
	if (is_delayed(route, &copy))
		sbmsg_route_schedule(route, destination, copy);
	else
		sbmsg_route_enter(route, destination, copy);
}

/*
 * Follows the planning of a stored copy's move.  A topic drops what no rule selects,
 * but a message that has been a dead letter is not for it to drop: that becomes one
 * again, where it lay.
 */
void
sbmsg_route_keep_if_unrouted(Route *route, Copy copy)
{
	bool has_been_dead = copy.failures.dead_letter_source != NULL || copy.failures.was_redriven;

	if (!has_been_dead || stores_copy(route, 0))
		return;
	route->events = route->checks = NIL;
	dead_letter(route, copy, "NoMatchingSubscription",
				"The message could not be forwarded: no subscription selects it.");
}

/* Plans a send through "via" to a destination that is disabled. */
void
sbmsg_route_fail_transfer(Route *route, const Entity *via, const Entity *destination, Copy copy)
{
	sbmsg_dead_letter_reason_set(&copy.content, &copy.failures, &copy.size, refusal_reasons[REFUSED_DISABLED],
								 describe_refusal(destination->path, REFUSED_DISABLED));
	copy = passing(copy, via);
	plan_event(route, &copy, TOTAL_DEAD_LETTERED);
	deliver(route, copy, SUBQUEUE_TRANSFER_DEAD);
}

/*
 * Has the worker yet to drain this source?  What it is moving right now counts,
 * or we might number our copy ahead of those.  Others' uncommitted sends do not:
 * no order is promised among them, and the drain would never catch up.
 */
static bool
has_backlog(Route *route, const Entity *source)
{
	Sweep sweep = {route->store, source, READY_LANE(SUBQUEUE_MAIN), sbmsg_sweep_stop_at_first};

	return !route->is_dry_run && (sbmsg_sweep(&sweep) || sweep.passed_committed);
}

static void
arrive(Route *route, Copy copy)
{
	const Entity *entity = copy.trail->entity;

	route->steps++;
	if (lacks_session(entity, &copy))
		dead_letter(route, copy, refusal_reasons[REFUSED_NO_SESSION], describe_refusal(entity->path, REFUSED_NO_SESSION));
	else if (entity->forward_to != NULL && !has_backlog(route, entity))
		sbmsg_route_forward(route, copy);
	else
		deliver(route, copy, is_delayed(route, &copy) ? SUBQUEUE_SCHEDULED : SUBQUEUE_MAIN);
}

static Copy
copy_for(Copy copy, const Entity *subscription, const Rule *rule)
{
	copy.rule = sbmsg_rule_name(rule);
	return passing(copy, subscription);
}

static void
arrive_in_subscription(Route *route, Copy copy)
{
	plan_event(route, &copy, TOTAL_SENT);
	arrive(route, copy);
}

static void
fail_rule(Route *route, Copy copy, const char *reason, const char *error)
{
	route->steps++;
	if (copy.trail->entity->dead_letter_on_filter_error)
		dead_letter(route, copy, reason, error);
}

static void
run_action(Route *route, Copy copy, const Entity *subscription, const Rule *rule, RuleInput *input)
{
	RuleOutput output;
	char *error;

	if (!sbmsg_rule_apply(rule, input, &output, &error))
	{
		fail_rule(route, copy_for(copy, subscription, rule), "RuleActionException", error);
		return;
	}
	copy.content = output.content;
	copy.size = sbmsg_content_size(&copy.content);
	copy.ttl = Min(ttl_within(copy.trail->entity, output.ttl), MAX_DURATION);
	if (output.scheduled_at != input->scheduled_at)
	{
		copy.is_rescheduled = true;
		copy.scheduled_at = output.scheduled_at;
	}
	arrive_in_subscription(route, copy_for(copy, subscription, rule));
}

/* All matching rules without an action yield one copy; each with one, another. */
static void
distribute(Route *route, Copy copy)
{
	const text *source = copy.failures.dead_letter_source;
	RuleInput input = {
		.content = &copy.content,
		.sequence_number = route->enqueued_sequence_number,
		.enqueued_sequence_number = route->enqueued_sequence_number,
		.enqueued_at = route->store->now,
		.scheduled_at = schedule_of(route, &copy),
		.ttl = copy.ttl,
		.size = copy.size,
		.dead_letter_source = source ? text_to_cstring(source) : NULL};
	List *candidates = sbmsg_topic_candidates(route->store, copy.trail->entity, &input);
	int earlier_deliveries = list_length(route->deliveries);
	EntityId has_plain_copy = 0;
	ListCell *cell;

	foreach(cell, candidates)
	{
		const SubscriptionRule *candidate = lfirst(cell);
		const Rule *rule = candidate->rule;
		const Entity *subscription;
		RuleOutcome outcome;
		char *error;

		CHECK_FOR_INTERRUPTS();
		outcome = sbmsg_rule_match(rule, &input, &error);
		if (outcome == RULE_NO_MATCH)
			continue;
		subscription = sbmsg_entity_by_id(route->store, candidate->subscription);
		if (subscription == NULL || (subscription->non_durable && sbmsg_lifetime_is_over(route->store, subscription)))
			continue;

		if (outcome == RULE_ERROR)
			fail_rule(route, copy_for(copy, subscription, rule), "FilterException", error);
		else if (sbmsg_rule_has_action(rule))
			run_action(route, copy, subscription, rule, &input);
		else if (has_plain_copy != subscription->id)
		{
			has_plain_copy = subscription->id;
			arrive_in_subscription(route, copy_for(copy, subscription, rule));
		}
	}
	if (list_length(route->deliveries) > earlier_deliveries)
		return;
	plan_event(route, &copy, TOTAL_UNROUTED);
	if (route->is_dry_run)
		deliver(route, copy, SUBQUEUE_MAIN);
}

/* Plans the way of a copy from the queue or topic at the head of its trail. */
void
sbmsg_route_onward(Route *route, Copy copy)
{
	if (copy.trail->entity->kind == KIND_TOPIC)
		distribute(route, copy);
	else
		arrive(route, copy);
}

static Copy
entering(Route *route, Copy copy, const Entity *entity)
{
	const text *message_id = copy.content.fields[FIELD_MESSAGE_ID];

	if (checks_id(route, entity, message_id))
	{
		DuplicateCheck *check = palloc(sizeof(DuplicateCheck));

		*check = (DuplicateCheck){
			.entity = entity,
			.message_id = message_id,
			.previous = copy.check,
			.is_return = copy.failures.dead_letter_source != NULL || has_passed(&copy, entity),
			.is_generated = sbmsg_message_id_is_generated(message_id, route->enqueued_sequence_number)};
		route->checks = lappend(route->checks, check);
		copy.check = check;
	}
	copy = passing(copy, entity);
	plan_event(route, &copy, TOTAL_SENT);
	return copy;
}

/* Plans the way of a copy that a queue or topic has admitted. */
void
sbmsg_route_enter(Route *route, const Entity *entity, Copy copy)
{
	sbmsg_route_onward(route, entering(route, copy, entity));
}

/* Rules and forwards apply when the message activates. */
void
sbmsg_route_schedule(Route *route, const Entity *entity, Copy copy)
{
	deliver(route, entering(route, copy, entity), SUBQUEUE_SCHEDULED);
}

static void
store_delivery(Route *route, const Delivery *delivery)
{
	const Copy *copy = &delivery->copy;
	const Entity *entity = copy->trail->entity;
	bool is_scheduled = delivery->subqueue == SUBQUEUE_SCHEDULED;
	bool keeps_number = entity == route->entered;
	TimestampTz scheduled_at = schedule_of(route, copy);
	TimestampTz ttl_start = is_scheduled ? scheduled_at : route->store->now;
	Message message = {
		.mailbox = MailboxOf(entity->id, delivery->subqueue),
		.sequence_number = keeps_number ? route->enqueued_sequence_number : sbmsg_store_next_number(),
		.enqueued_sequence_number = route->enqueued_sequence_number,
		.enqueued_at = route->store->now,
		.available_at = is_scheduled ? scheduled_at : NEVER,
		.expires_at = copy->ttl == 0 ? NEVER : ttl_start + copy->ttl,
		.scheduled_at = scheduled_at,
		.size = copy->size,
		.hop_count = copy->hops,
		.has_session = entity->requires_session && (is_scheduled || delivery->subqueue == SUBQUEUE_MAIN),
		.failures = copy->failures,
		.content = copy->content,
		.body_id = route->body_id};

	if (keeps_number)
		route->entered = NULL;
	if (route->gathers)
		sbmsg_message_gather(route->store, entity, &message);
	else
		sbmsg_message_insert(route->store, entity, &message);
	sbmsg_ticket_after_arrival(route->store, entity, &message);
}

static void
drop_duplicates(Route *route)
{
	List *planned = route->deliveries;
	ListCell *cell;

	sbmsg_duplicates_check(route->store, route->checks, route->enqueued_sequence_number, route->reservations);
	route->deliveries = NIL;
	foreach(cell, planned)
	{
		if (!sbmsg_duplicate_was_found(((const Delivery *) lfirst(cell))->copy.check))
			route->deliveries = lappend(route->deliveries, lfirst(cell));
	}
}

static void
count_events(const Route *route)
{
	ListCell *cell;

	foreach(cell, route->events)
	{
		const Event *event = lfirst(cell);

		if (!sbmsg_duplicate_was_found(event->check))
			sbmsg_counts_add(event->entity, event->total, 1);
	}
	foreach(cell, route->checks)
	{
		const DuplicateCheck *check = lfirst(cell);

		if (sbmsg_duplicate_was_found(check) && !sbmsg_duplicate_was_found(check->previous))
			sbmsg_counts_add(check->entity->id, TOTAL_DUPLICATE, 1);
	}
}

/* Stores the planned copies that are no duplicates, and returns their number. */
int
sbmsg_route_store(Route *route)
{
	ListCell *cell;

	if (route->checks != NIL)
		drop_duplicates(route);
	if (list_length(route->deliveries) > 1 && route->body_id == 0)
	{
		const Content *content = &((const Delivery *) linitial(route->deliveries))->copy.content;

		if (varlena_bytes(content->body) >= MIN_SHARED_BODY)
			route->body_id = sbmsg_body_share(route->store, content);
	}
	foreach(cell, route->deliveries)
	{
		CHECK_FOR_INTERRUPTS();
		store_delivery(route, lfirst(cell));
	}
	count_events(route);
	return list_length(route->deliveries);
}
