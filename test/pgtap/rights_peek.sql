-- The right peek changes nothing.  sql/rights_matrix.sql tries it on every function and view.

\ir include/queue.psql

CREATE ROLE regress_peeker;
CREATE FUNCTION context_of_refused_health() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    context text;
BEGIN
    PERFORM sb.health();
    RETURN NULL;
EXCEPTION WHEN insufficient_privilege THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RETURN context;
END
$$;

SELECT no_plan();
SELECT sb.create_queue('q'), sb.create_queue('reply', temporary => true), sb.send('q', 'm');

SELECT sb.grant('peek', 'regress_peeker', 'q');
SET ROLE regress_peeker;
SELECT is(body || ':' || delivery_count, 'm:0', 'it shows a message') FROM sb.peek('q');
SELECT refuses($$sb.send('reply')$$, '42501', 'unlike any other right, it does not allow sending to a temporary queue');
SELECT cmp_ok(length(context_of_refused_health()), '<', 500, 'sb.health() is refused without quoting its query');
RESET ROLE;

SELECT sb.grant('send', 'regress_peeker', 'q');
SET ROLE regress_peeker;
SELECT lives_ok($$SELECT sb.send('reply')$$, 'nor does it hide another right that does');
RESET ROLE;

SELECT sb.grant('listen', 'regress_peeker', 'q'), sb.revoke('listen', 'regress_peeker', 'q');
SELECT ok(sb.has_right('peek', 'q', 'regress_peeker'), 'revoking listen leaves a grant of peek');
SELECT sb.grant('listen', 'regress_peeker', 'q'), sb.revoke('peek', 'regress_peeker', 'q');
SELECT ok(sb.has_right('peek', 'q', 'regress_peeker'), 'revoking peek leaves listen whole');
SELECT refuses($$sb.set_authorization_rules('q', '[{"name": "r", "rights": "peek"}]')$$, '22023',
    'an authorization rule has only the rights that Azure has');

SELECT * FROM finish();
DROP ROLE regress_peeker;
