-- Runs in databases whose encoding is not UTF-8.  All of them have "é"; none has an emoji.

SELECT expect(outcome(rule('café = ''é'' AND [CAFé] LIKE ''%é'''), message('{"café": "é"}')), 'match');
SELECT expect(parse_json('"\\u0041\\\\ud83d"'), '"A\\\\ud83d"');
SELECT expect(parse_json('"\\ud83d\\ude00"'), 'NULL');
SELECT expect(parse_json('"\\ude00"'), 'NULL');
SELECT expect(parse_json('"\\u0000"'), 'NULL');

SELECT getdatabaseencoding() <> 'SQL_ASCII' AS knows_characters \gset
\if :knows_characters
	SELECT expect(parse_json('"\\u00e9"'), '"é"');
	SELECT expect(outcome(rule('a LIKE ''_é__'' ESCAPE ''é'''), message('{"a": "é_é"}')), 'match');
	SELECT expect(refusal(rule('é = 2 × 3')), '42601: % column 7, near "×"');
\else
	SELECT expect(parse_json('"\\u00e9"'), 'NULL');
\endif
