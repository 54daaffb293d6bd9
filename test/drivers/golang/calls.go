// The values that pgx programs ordinarily pass, and what docs/drivers.md says of them.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

var ctx = context.Background()

// query returns the only column of each row.
func query[T any](conn *pgx.Conn, sql string, values ...any) []T {
	rows, _ := conn.Query(ctx, sql, values...)
	column, err := pgx.CollectRows(rows, pgx.RowTo[T])
	if err != nil {
		log.Fatalf("%s: %v", sql, err)
	}
	return column
}

func expect(actual any, expected string) {
	if fmt.Sprint(actual) != expected {
		log.Fatalf("expected %s, got %v", expected, actual)
	}
}

func main() {
	conn, err := pgx.Connect(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(ctx)

	// pgx encodes each value for the type that the server gives its parameter.  With the second cast
	// those are the types of the overload, for which it can encode no map, but must get the rest right.
	id := uuid.New()
	for cast, properties := range map[string]any{"::bigint::text": map[string]any{"n": 1}, "::bigint": `{"n": 1}`} {
		query[int64](conn, "SELECT sb.send($1, body_bytes => $2, message_id => $3, session_id => $4"+cast+
			", properties => $5, ttl => $6, scheduled_at => $7, subject => $8)",
			"orders", []byte{0, 255}, id, 7, properties, time.Hour+time.Millisecond, time.Unix(0, 0), nil)
	}
	sent := fmt.Sprintf(`\x00ff %s 7 {"n": 1} 01:00:00.001`, id)
	expect(query[string](conn, "SELECT concat_ws(' ', body_bytes, message_id, session_id, properties, expires_at - enqueued_at)"+
		" FROM sb.peek($1, $2)", "orders", int64(10)), fmt.Sprint([]string{sent, sent}))

	expect(query[[]string](conn, "CALL sb.wait($1, $2)", []string{"orders"}, time.Second), "[[orders]]")
	expect(query[string](conn, "SELECT message_id FROM sb.send_batch($1, $2, $3)", "orders", []string{"m"}, []string{"x"}), "[x]")
	tokens := query[[16]byte](conn, "SELECT lock_token FROM sb.receive($1, $2, wait => $3)", "orders", 10, time.Second)
	query[time.Time](conn, "SELECT sb.renew_lock($1, $2)", tokens[0], time.Minute)
	number := query[int64](conn, "SELECT sb.defer($1, properties => $2)", tokens[0], map[string]any{"n": 2})
	expect(query[[][16]byte](conn, "SELECT sb.complete_batch($1)", tokens[1:]), "[[]]")
	expect(query[map[string]int](conn, "SELECT properties FROM sb.receive_deferred($1, $2)", "orders", number), "[map[n:2]]")
}
