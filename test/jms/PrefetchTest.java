import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;

import jakarta.jms.*;
import org.junit.Test;

/** Messages that wait in the client's buffer. */
public class PrefetchTest extends Scenario {
    @Test
    public void closingAConsumerReturnsThemUncounted() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c");
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            take(consumer);
            awaitEqual("b:locked:1 c:locked:1", () -> stored(queue.getQueueName()));
        }
        assertEquals("b:active:0 c:active:0", stored(queue.getQueueName()));
    }

    @Test
    public void oneLostLockKeepsNoOtherFromReturning() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        MessageConsumer consumer = session.createConsumer(queue);
        awaitEqual("a:locked:1 b:locked:1", () -> stored(queue.getQueueName()));
        Database.sql("SELECT sb.unlock('%s', ARRAY(SELECT sequence_number FROM sb.peek('%1$s', 1)))", queue.getQueueName());
        consumer.close();
        assertEquals("active active", Database.sql("SELECT state FROM sb.peek('%s')", queue.getQueueName()));
    }

    @Test
    public void oneThatExpiresThereIsNotDeferred() throws Exception {
        Queue queue = queue("dead_letter_on_expiry => true");
        MessageConsumer consumer = session.createConsumer(queue);
        session.createProducer(queue).send(session.createTextMessage("a"), DeliveryMode.PERSISTENT, 4, 1500);
        awaitEqual("locked|t",
            () -> Database.sql("SELECT state, expires_at + '2 ms' < now() FROM sb.peek('%s')", queue.getQueueName()));
        assertNull(consumer.receiveNoWait());
        awaitEqual("TTLExpiredException",
            () -> Database.sql("SELECT dead_letter_reason FROM sb.peek('%s/$deadletterqueue')", queue.getQueueName()));
    }

    @Test
    public void oneThatTheClientHasSeenTooOftenIsDeadLettered() throws Exception {
        Queue queue = queue();
        Session strict = connect(qpid(Gateway.shared().url() + "?jms.redeliveryPolicy.maxRedeliveries=0", MANAGER), null)
            .createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = strict.createConsumer(queue);
        send(queue, "a");
        take(consumer);
        strict.rollback();
        awaitEqual("UndeliverableHere", () -> drain(consumer)
            + Database.sql("SELECT dead_letter_reason FROM sb.peek('%s/$deadletterqueue')", queue.getQueueName()));
    }
}
