PREPARE send(text) AS SELECT sb.send('bench', $1);
PREPARE receive(interval) AS SELECT lock_token, body FROM sb.receive('bench', wait => $1);
PREPARE complete(uuid) AS SELECT sb.complete($1);
