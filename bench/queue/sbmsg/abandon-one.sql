SELECT coalesce(array_agg(lock_token), '{}') AS tokens FROM sb.receive('bench') \gset
SELECT sb.abandon(token) FROM unnest(:tokens::uuid[]) token;
