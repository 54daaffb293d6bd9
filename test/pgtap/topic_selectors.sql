-- JMS selectors, as the filter JMS 'text' and as the gateway's browsers apply them.

SELECT * FROM no_plan();

CREATE TABLE cases (selector text, truth boolean);
INSERT INTO cases VALUES
    ($$s = 'red'$$, true), ($$s = 'Red'$$, false), ($$s <> 'blue'$$, true), ($$'red' = s$$, true),
    ($$q = 'it''s'$$, true), ($$S = 'red'$$, NULL), ($$"s" = 'red'$$, true), ('_a$1 = 1', true), ('set = 2', true),
    ('n = 5.0', true), ('n > 4 and n <= 5', true), ('n = 0x5 AND n = 05 AND n = 5L AND 010 = 8', true),
    ('d = 2.5f AND d = 25E-1 AND d > .5 AND d < 3.', true), ('n > -9223372036854775808', true),
    ('n + 1 * 2 = 7', true), ('(n + 1) * 2 = 12', true), ('n - 2 - 1 = 2', true), ('-n = -5', true), ('n / 2 = 2', true),
    ('n BETWEEN 5 AND 6', true), ('n BETWEEN 6 AND 7', false), ('n NOT BETWEEN 6 AND 7', true),
    ('n BETWEEN 1 AND 9 AND n = 4', false), ('nothing BETWEEN 1 AND 2', NULL), ('s NOT BETWEEN 1 AND 2', false),
    ($$s IN ('blue', 'red')$$, true), ($$s NOT IN ('red')$$, false), ($$nothing IN ('red')$$, NULL),
    ($$s LIKE 'r_d'$$, true), ($$s LIKE 'e%'$$, false), ($$p LIKE '5!%' ESCAPE '!'$$, true), ($$s LIKE 'r!%' ESCAPE '!'$$, false),
    ('b', true), ('NOT b', false), ('b = TRUE', true), ('FALSE', false), ('(n > 1) = b', true), ('s', NULL),
    ('b OR nothing', true), ('FALSE OR nothing', NULL), ('nothing AND FALSE', false), ('b OR b AND FALSE', true),
    -- Null is unknown, where in a filter it is a value.
    ($$z <> 'x'$$, NULL), ('z = NULL', NULL), ($$z NOT LIKE 'x'$$, NULL), ('z IS NULL', true),
    ('nothing IS NULL', true), ('s IS NOT NULL', true),
    -- Unlike types are false, where in a filter they are an error.
    ('s = 5', false), ('s <> 5', false), ('s > 5', false), ($$n = '5'$$, false), ($$n LIKE '5'$$, false),
    ($$n IN ('5')$$, false), ('s < q', false), ('s + 1 = 2', NULL), ('n / 0 = 1', NULL),
    ($$JMSType = 'kind' AND JMSCorrelationID = 'c' AND JMSXGroupID = 'g'$$, true),
    ($$JMSMessageID = 'ID:AMQP_NO_PREFIX:m'$$, true), ('JMSXUserID IS NULL AND JMSXGroupSeq IS NULL', true),
    ($$JMSPriority = 4 AND JMSDeliveryMode = 'NON_PERSISTENT' AND JMSTimestamp = 0$$, true);

SELECT sb.create_topic('t');
CREATE TABLE subscribed AS
SELECT selector, truth,
       sb.create_subscription('t', 'yes' || n, 'JMS ' || quote_literal(selector)) AS if_true,
       sb.create_subscription('t', 'no' || n, 'NOT JMS ' || quote_literal(selector)) AS if_false
FROM (SELECT *, row_number() OVER () AS n FROM cases) numbered;
SELECT sb.create_subscription('t', 'all');
SELECT sb.send('t', 'x', message_id => 'm', correlation_id => 'c', subject => 'kind', session_id => 'g',
               properties => '{"s": "red", "q": "it''s", "p": "5%", "n": 5, "d": 2.5, "b": true, "z": null, "_a$1": 1, "set": 2}');

SELECT is(ARRAY[EXISTS (SELECT FROM sb.peek(if_true)), EXISTS (SELECT FROM sb.peek(if_false)),
                (SELECT sb._selects(selector, properties, property_types, envelope, message_id, correlation_id, subject, session_id)
                 FROM sb.peek('t/subscriptions/all'))],
          ARRAY[truth IS TRUE, truth IS FALSE, truth IS TRUE], selector)
FROM subscribed;
SELECT is_empty($$SELECT FROM subscribed, sb.peek(if_true || '/$deadletterqueue')$$, 'no selector has failed');
SELECT ok(sb._selects(' '), 'an empty selector selects everything');

-- A header that is durable with priority 7, and properties with a message id that is a ulong and a creation time.
\set envelope '''\\x414d51500100005370c00402415007005373c0140a532a4040404040404040830000000000000100''::bytea'
SELECT ok(sb._selects($$JMSPriority = 7 AND JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp = 256
                        AND JMSMessageID = 'ID:AMQP_ULONG:42'$$, envelope => :envelope, message_id => '42'),
          'headers without a column are read from the envelope');
SELECT is_empty(format($$SELECT FROM generate_series(0, length(%1$L::bytea) - 1) n
                         WHERE NOT sb._selects('JMSTimestamp = 0', envelope => substr(%1$L::bytea, 1, n))$$, :envelope),
                'an envelope that is cut short has none of what follows');

-- Properties whose user id is the one byte that follows.  0xf0 would begin a character of four.
\set user_id '''\\x414d51500100005373c0050240a001''::bytea'
SELECT ok(sb._selects($$JMSXUserID LIKE '_'$$, envelope => :user_id || 'u'), 'a user id is a string');
SELECT ok(sb._selects($$(JMSXUserID LIKE '%absent%') IS NULL$$, envelope => :user_id || byte), 'unless it is ' || byte::text)
FROM unnest(ARRAY['\xf0', '\x00']::bytea[]) byte;

SELECT throws_ok(format($$SELECT sb.create_subscription('t', 'bad', %L)$$, 'JMS ' || quote_literal(selector)), '42601', NULL, selector)
FROM unnest(ARRAY['n =', 'n == 1', 'n != 1', '(n = 1', 'n = 1 2', '5', 'n + 1', $$'a' + 1 = 2$$, $$s > 'a'$$, 'n AND 1', 'n NOT 1',
                  'n IN (1)', 's LIKE q', $$s LIKE 'a' ESCAPE 'ab'$$, 'n = 08', 'n = 9223372036854775808', 'n = 1e999',
                  'sys.Label = 1', '[n] = 1', 'like = 1', '(n = 1) BETWEEN 1 AND 2']) selector;
SELECT throws_ok(format('SELECT sb._selects(%L)', selector), '22023', NULL, left(selector, 30))
FROM unnest(ARRAY['JMSRedelivered', 'JMSXDeliveryCount > 1', 'JMSExpiration = 0', repeat('(', 201) || 'b' || repeat(')', 201),
                  repeat('NOT ', 201) || 'b', repeat('-', 201) || 'n = 1']) selector;
SELECT lives_ok($$SELECT sb.create_subscription('t', 'named', 'jms = 1')$$, 'jms is still a name that a property can have');

SELECT * FROM finish();
