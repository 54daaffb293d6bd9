#!/usr/bin/python3
"""Ship orders: wait, receive, work, complete.

Usage: consumer.py [NAME]

Run as many as you like; they share the queue.  Each reconnects when it loses
the server, and stops cleanly on SIGINT or SIGTERM.  To adapt it, change QUEUE
and Consumer.handle().

Needs psycopg 3.  The connection comes from libpq's environment: PGHOST,
PGDATABASE and so on.
"""

import argparse
import asyncio
import signal
import sys
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import psycopg
from psycopg.rows import TupleRow, class_row

QUEUE = "orders"

# A whole batch must be worked within the queue's lock_duration.
BATCH_SIZE = 5

MIN_RECONNECT_SECONDS = 0.1
MAX_RECONNECT_SECONDS = 5.0
CANCEL_AGAIN_SECONDS = 0.1

SQLSTATE_LOCK_LOST = "SB004"

Connection = psycopg.AsyncConnection[TupleRow]


@dataclass(frozen=True)
class Message:
    lock_token: UUID
    message_id: str
    delivery_count: int
    body: str | None  # None if it was sent as bytes


class Consumer:
    def __init__(self, name: str) -> None:
        self.name = name
        self.stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def stop(self) -> None:
        if not self.stopped.done():
            print(f"{self.name}: stopping", flush=True)
            self.stopped.set_result(None)

    async def handle(self, conn: Connection, message: Message) -> None:
        """Do the application's work, or raise an exception.

        A message comes again if its consumer dies before completing it, so
        doing the work twice must be harmless: hence ON CONFLICT.
        """
        await conn.execute(
            """INSERT INTO shipments (order_id, quantity, shipped_by)
               SELECT id, quantity, %s FROM jsonb_to_record(%s) AS (id bigint, quantity int)
               ON CONFLICT (order_id) DO NOTHING""",
            [self.name, message.body],
        )

    async def settle(self, conn: Connection, message: Message) -> str:
        """Work on one message and settle it.  Return the outcome."""
        if self.stopped.done():
            # Another consumer can have it at once, and the delivery is not counted.
            await conn.execute("SELECT sb.release(%s)", [message.lock_token])
            return "released"

        try:
            await self.handle(conn, message)
        except Exception as error:
            # It comes back after the queue's retry_delay, or is dead-lettered.
            await conn.execute("SELECT sb.abandon(%s, error => %s)", [message.lock_token, str(error)])
            return "abandoned"

        await conn.execute("SELECT sb.complete(%s)", [message.lock_token])
        return "completed"

    async def process_batch(self, conn: Connection) -> None:
        """Receive a batch and settle each message of it.

        After an error the rest are left alone: they come back when their
        locks lapse.
        """
        async with conn.cursor(row_factory=class_row(Message)) as cursor:
            await cursor.execute(
                "SELECT lock_token, message_id, delivery_count, body FROM sb.receive(%s, %s)",
                [QUEUE, BATCH_SIZE],
            )
            batch = await cursor.fetchall()

        for message in batch:
            try:
                outcome = await self.settle(conn, message)
            except psycopg.Error as error:
                if error.sqlstate != SQLSTATE_LOCK_LOST:
                    raise
                outcome = "lock lost"  # it is no longer ours
            print(f"{self.name}: {message.message_id}, delivery {message.delivery_count}: {outcome}", flush=True)

    async def wait_for_messages(self, conn: Connection) -> None:
        """Sleep in the server until there may be something to receive, or we are told to stop.

        A wait takes no messages, which is why it is the one statement that we cancel.
        """
        wait = asyncio.create_task(conn.execute("CALL sb.wait(%s, '30 s')", [[QUEUE]]))
        either: list[asyncio.Future[Any]] = [wait, self.stopped]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)

        # A request to cancel that overtakes its statement is ignored.
        while not wait.done():
            conn.cancel()
            await asyncio.wait([wait], timeout=CANCEL_AGAIN_SECONDS)
        await wait

    async def connect(self) -> Connection:
        return await psycopg.AsyncConnection.connect(
            application_name=self.name,
            connect_timeout=10,
            # sb.wait() refuses to run inside a transaction, and a lease must be committed.
            autocommit=True,
            # Prepared statements do not survive a transaction pooler such as PgBouncer before 1.21.
            prepare_threshold=None,
        )

    async def run(self) -> None:
        delay = MIN_RECONNECT_SECONDS

        # Whatever goes wrong, start again on a new connection, ever more slowly.
        while not self.stopped.done():
            try:
                async with await self.connect() as conn:
                    while not self.stopped.done():
                        await self.wait_for_messages(conn)
                        if not self.stopped.done():
                            await self.process_batch(conn)
                        delay = MIN_RECONNECT_SECONDS
            except psycopg.Error as error:
                if not self.stopped.done():
                    print(f"{self.name}: ERROR: {error}", file=sys.stderr)

            await asyncio.wait([self.stopped], timeout=delay)
            delay = min(delay * 2, MAX_RECONNECT_SECONDS)

        print(f"{self.name}: stopped")


async def main() -> None:
    parser = argparse.ArgumentParser(description="Ship orders from the queue.")
    parser.add_argument("name", nargs="?", default="consumer")
    consumer = Consumer(parser.parse_args().name)

    for stop_signal in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(stop_signal, consumer.stop)
    await consumer.run()


if __name__ == "__main__":
    asyncio.run(main())
