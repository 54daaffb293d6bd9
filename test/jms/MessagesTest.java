import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import jakarta.jms.*;
import java.util.List;
import java.util.Map;
import org.junit.Test;

/** What is sent: types, headers, delays and anonymous producers. */
public class MessagesTest extends BothClients {
    private Message roundTrip(Message message) throws JMSException {
        Queue queue = queue();
        session.createProducer(queue).send(message);
        return take(session.createConsumer(queue));
    }

    @Test
    public void everyTypeComesBackAsItself() throws Exception {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[] {0, -1, 2});
        MapMessage map = session.createMapMessage();
        map.setInt("count", 3);
        map.setString("name", "tea");
        StreamMessage stream = session.createStreamMessage();
        stream.writeLong(7);
        stream.writeString("tea");

        assertEquals("t\u00e9", ((TextMessage) roundTrip(session.createTextMessage("t\u00e9"))).getText());
        assertNull(((TextMessage) roundTrip(session.createTextMessage())).getText());
        assertArrayEquals(new byte[] {0, -1, 2}, ((BytesMessage) roundTrip(bytes)).getBody(byte[].class));
        assertEquals(Map.of("count", 3, "name", "tea"), ((MapMessage) roundTrip(map)).getBody(Map.class));
        assertEquals(42L, ((ObjectMessage) roundTrip(session.createObjectMessage(42L))).getObject());
        StreamMessage streamed = (StreamMessage) roundTrip(stream);
        assertEquals(List.of(7L, "tea"), List.of(streamed.readObject(), streamed.readObject()));
        assertEquals(session.createMessage().getClass(), roundTrip(session.createMessage()).getClass());
    }

    @Test
    public void headersAndPropertiesAreKept() throws Exception {
        Queue queue = queue();
        Topic replies = topic();
        Map<String, Object> properties = Map.of("z", true, "b", (byte) 1, "s", (short) 2, "i", 3, "l", 4L, "f", 1.1f,
            "d", 2.2, "t", "text", "JMSXGroupID", "group");
        Message sent = session.createTextMessage("x");
        for (var property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        sent.setJMSCorrelationID("order-1");
        sent.setJMSType("order");
        sent.setJMSReplyTo(replies);
        session.createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 3_600_000);

        Message received = take(session.createConsumer(queue));
        for (var property : properties.entrySet()) {
            assertEquals(property.getValue(), received.getObjectProperty(property.getKey()));
        }
        assertEquals(List.of(sent.getJMSMessageID(), sent.getJMSTimestamp(), "order-1", "order", 7, DeliveryMode.NON_PERSISTENT),
            List.of(received.getJMSMessageID(), received.getJMSTimestamp(), received.getJMSCorrelationID(),
                received.getJMSType(), received.getJMSPriority(), received.getJMSDeliveryMode()));
        assertEquals(replies.getTopicName(), ((Topic) received.getJMSReplyTo()).getTopicName());
        assertEquals(queue.getQueueName(), ((Queue) received.getJMSDestination()).getQueueName());
        assertFalse(received.getJMSRedelivered());
    }

    @Test
    public void theExpirationIsTheStoredOne() throws Exception {
        Queue queue = queue();
        session.createProducer(queue).send(session.createMessage(), DeliveryMode.PERSISTENT, 4, 3_600_000);
        long stored = Long.parseLong(Database.sql(
            "SELECT floor(extract(epoch FROM expires_at) * 1000) FROM sb.peek('%s')", queue.getQueueName()));
        assertEquals(stored, take(session.createConsumer(queue)).getJMSExpiration());
    }

    @Test
    public void aTimeToLiveTooLongForTheHeaderIsKept() throws Exception {
        Queue queue = queue();
        session.createProducer(queue).send(session.createMessage(), DeliveryMode.PERSISTENT, 4, 100 * 86_400_000L);
        assertEquals("100", Database.sql(
            "SELECT round(extract(epoch FROM expires_at - enqueued_at) / 86400) FROM sb.peek('%s')", queue.getQueueName()));
    }

    @Test
    public void aDelayedMessageWaitsForItsTime() throws Exception {
        Queue queue = queue();
        MessageProducer producer = session.createProducer(queue);
        MessageConsumer consumer = session.createConsumer(queue);
        Message late = session.createTextMessage("late");
        producer.setDeliveryDelay(3_600_000);
        producer.send(late, DeliveryMode.PERSISTENT, 4, 3_660_000);
        assertEquals(late.getJMSDeliveryTime() + "|00:01:00", Database.sql(
            "SELECT (extract(epoch FROM scheduled_at) * 1000)::bigint, expires_at - scheduled_at FROM sb.peek('%s')",
            queue.getQueueName()));

        producer.setDeliveryDelay(100);
        producer.send(session.createTextMessage("soon"));
        Message soon = take(consumer);
        assertEquals("soon", soon.getBody(String.class));
        assertTrue(System.currentTimeMillis() >= soon.getJMSDeliveryTime());

        producer.setDeliveryDelay(3_600_000);
        producer.send(soon);
        assertEquals("a message that is sent on is delayed anew", "", drain(consumer));
    }

    @Test
    public void anAnonymousProducerHasEachMessageChecked() throws Exception {
        Queue allowed = queue();
        Queue forbidden = queue();
        Topic topic = topic();
        MessageConsumer subscriber = session.createConsumer(topic);
        Session sender = connect(factory(Database.newKey("'send', entity => '" + allowed.getQueueName() + "'",
            "'send', entity => '" + topic.getTopicName() + "'")), null).createSession();
        MessageProducer producer = sender.createProducer(null);

        assertThrows(JMSSecurityException.class, () -> producer.send(forbidden, sender.createTextMessage("no")));
        assertThrows(InvalidDestinationException.class,
            () -> producer.send(sender.createQueue("missing"), sender.createTextMessage("no")));
        producer.send(allowed, sender.createTextMessage("a"));
        producer.send(topic, sender.createTextMessage("b"));
        assertEquals(List.of("a:active:0", "", "b"),
            List.of(stored(allowed.getQueueName()), stored(forbidden.getQueueName()), drain(subscriber)));
    }

    @Test
    public void theSimplifiedApiWorks() throws Exception {
        Queue queue = queue();
        try (JMSContext context = factory(MANAGER).createContext()) {
            context.createProducer().send(queue, "tea");
            assertEquals("tea", context.createConsumer(queue).receiveBody(String.class, PATIENCE));
        }
    }
}
