SELECT count(*) AS completed, coalesce(min(session_token::text), '') AS session FROM sb.accept_session('bench') \gset
\if :completed
SELECT lock_token AS token, octet_length(body) AS bytes FROM sb.receive('bench', session_token => :session) \gset
SELECT sb.complete(:token);
SELECT sb.close_session(:session);
\endif
