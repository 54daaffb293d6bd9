-- What the producer and the consumer expect to find.
CREATE EXTENSION IF NOT EXISTS sbmsg;

CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item text NOT NULL,
    quantity int NOT NULL
);

CREATE TABLE shipments (
    order_id bigint PRIMARY KEY REFERENCES orders,
    quantity int NOT NULL CHECK (quantity > 0),
    shipped_by text NOT NULL
);

SELECT sb.create_queue('orders', max_delivery_count => 3,
                       retry_delay => '200 ms', retry_delay_max => '5 s');
