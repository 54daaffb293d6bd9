-- The Mermaid diagram.

\ir include/topology.psql

SELECT is(sb.topology_diagram(), 'flowchart LR', 'an empty namespace is an empty chart');

SELECT sb.create_queue('gone'), sb.create_queue('end'), sb.create_topic('t', status => 'send_disabled'),
       sb.create_subscription('t', 'all', forward_to => 'end', forward_dead_letters_to => 'gone'), sb.drop_entity('gone'),
       sb.create_subscription('t', 'none'), sb.drop_rule('t/subscriptions/none', '$Default'),
       sb.create_rule('t/subscriptions/all', 'mixed', filter => 'a = 1 OR b = 2', action => 'SET c = 3',
                      correlation => '{"subject": "x", "properties": {"n": 4}}') \g /dev/null
SELECT count(*) FROM sb.send_batch('end', array_fill('m'::text, '{10}')) \g /dev/null
SELECT sb.dead_letter(lock_token) FROM sb.receive('end', 4) \g /dev/null
SELECT sb.defer(lock_token) FROM sb.receive('end', 3) \g /dev/null
SELECT sb.receive('end', 2, lock_duration => '1h') \g /dev/null
SELECT count(*) FROM sb.send_batch('end', array_fill('m'::text, '{5}'), delay => '1h') \g /dev/null

SELECT is(sb.topology_diagram(), $$flowchart LR
    n1["end<br>1 active, 2 locked, 5 scheduled, 3 deferred, 4 dead-lettered"]
    n2>"gone<br>missing"]
    n3{{"t<br>send_disabled<br>0 messages"}}
    n4(["t/subscriptions/all<br>0 messages"])
    n5(["t/subscriptions/none<br>0 messages"])
    n3 -->|"$Default: all<br>mixed: sys.subject = 'x' AND n = 4 AND (a = 1 OR b = 2)#59; SET c = 3"| n4
    n3 -->|"no rules"| n5
    n4 ==> n1
    n4 -.->|"dead letters"| n2$$, 'it shows kinds, counts, rules and forwards');
CALL drop_everything();

SELECT sb.create_topic('t'), sb.create_subscription('t', 's') \g /dev/null

-- What stands between the quotes of a filter's string, in the diagram.
CREATE FUNCTION drawn(string text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sb.create_rule('t/subscriptions/s', '$Default', filter => format('a = ''%s''', string), or_replace => true);
    RETURN substring(sb.topology_diagram() FROM '"\$Default: a = ''(.*)''"\| n2$');
END
$$;

SELECT is(drawn(string), expected, what || ' stays text')
FROM (VALUES ('the end of a label', '"]| --> x', '#34;#93;#124; --#62; x'),
             ('HTML', '<b>&amp;', '#60;b#62;#38;amp#59;'),
             ('a character code', '#35;', '#35;35#59;'),
             ('Markdown', '*a* _b_ c_d `e` ~f~ [g](h) \', '#42;a#42; #95;b#95; c_d #96;e#96; #126;f#126; #91;g#93;(h) #92;'),
             ('a link', 'www.a.example a@b', 'www#46;a.example a#64;b'),
             ('a formula', '$$x$$', '#36;$x#36;$'),
             ('a directive', '%%{init}%%', '#37;#37;#123;init#125;#37;#37;'),
             ('a statement', 'direction TB', 'directio#110; TB'),
             ('an icon', 'fa:fa-user', 'fa#58;fa-user'),
             ('a line break', E'a\r\n\tb', 'a b'),
             ('another alphabet', U&'\65E5\672C', U&'\65E5\672C')) cases (what, string, expected);

SELECT sb.create_queue('a-_b_-c'), sb.create_rule('t/subscriptions/s', 'x__y__z', filter => 'a = ' || repeat('1 + ', 100) || '1') \g /dev/null
SELECT alike(sb.topology_diagram(), '%"a-#95;b#95;-c<br>%<br>x#95;#95;y#95;#95;z: %', 'so do the names of entities and rules');
SELECT matches(sb.topology_diagram(), 'z: a = [1 +]{73}\.\.\."', 'a long rule is cut short');
SELECT sb.create_rule('t/subscriptions/s', 'r' || n) FROM generate_series(1, 6) n \g /dev/null
SELECT alike(sb.topology_diagram(), '%<br>r4: all<br>and 3 more"%', 'and so is a long list of rules');

BEGIN READ ONLY;
SELECT sb.topology_diagram() AS diagram \gset
COMMIT;
SELECT is(:'diagram', sb.topology_diagram(), 'it needs no writing');

SELECT * FROM finish();
