"""A small family of rules: each argument's text, and what it does."""


class RuleFailed(Exception):
    """Its arguments are the dead letter's reason and description."""


def colour_is_red(message):
    colour = message.properties.get("colour")
    if colour is True:
        raise RuleFailed("FilterException", 'cannot compare boolean property "colour" with string')
    return colour == "red"


def with_properties(message, **changes):
    return message._replace(properties={**message.properties, **changes})


def without_colour(message):
    return message._replace(properties={k: v for k, v in message.properties.items() if k != "colour"})


def fail(message):
    raise RuleFailed("RuleActionException", "division by zero")


FILTERS = {
    "colour = 'red'": colour_is_red,
    "colour IS NULL": lambda m: "colour" not in m.properties,
    "sys.Label <> 'urgent'": lambda m: m.subject != "urgent",
    "EXISTS(DeadLetterReason)": lambda m: "DeadLetterReason" in m.properties,
    "1 = 0": lambda m: False,
}

FAILING = "SET ratio = 1 / 0"

ACTIONS = {
    "SET seen = 'yes'": lambda m: with_properties(m, seen="yes"),
    "REMOVE colour": without_colour,
    "SET sys.Label = 'urgent'": lambda m: m._replace(subject="urgent"),
    "SET sys.MessageId = 'a'": lambda m: m._replace(message_id="a"),
    FAILING: fail,
}

CORRELATIONS = [{"subject": "urgent"}, {"properties": {"colour": "blue"}}]

UNPARSABLE = "colour == 'red'"


def selects(rule, message):
    correlation = rule.get("correlation", {})
    return (correlation.get("subject", message.subject) == message.subject
            and correlation.get("properties", {}).items() <= message.properties.items()
            and ("filter" not in rule or FILTERS[rule["filter"]](message)))


def apply_rules(subscription, message):
    """Return the subscription's copies, and the failures of its rules."""
    plain, changed, failures = [], [], []
    for name, rule in subscription.rules.items():
        try:
            if not selects(rule, message):
                continue
            if "action" in rule:
                changed.append(with_properties(ACTIONS[rule["action"]](message), RuleName=name))
            else:
                plain = [message]
        except RuleFailed as failure:
            failures.append(failure.args)
    return plain + changed, failures
