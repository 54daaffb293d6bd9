import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import jakarta.jms.*;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.Test;

/** The modes of a session, transacted ones included. */
public class AcknowledgementTest extends BothClients {
    /** Qpid's own modes. */
    private static final int NO_ACKNOWLEDGE = 100;
    private static final int INDIVIDUAL_ACKNOWLEDGE = 101;

    @Test
    public void automaticModesRemoveWhatWasReceived() throws Exception {
        for (int mode : new int[] {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE, NO_ACKNOWLEDGE}) {
            Queue queue = queue();
            send(queue, "a", "b");
            try (Session receiving = connection.createSession(mode)) {
                assertEquals("a b", drain(receiving.createConsumer(queue)));
            }
            assertEquals("", stored(queue.getQueueName()));
        }
    }

    @Test
    public void aClientAcknowledgesAllThatItHasSeen() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c", "d");
        try (Session receiving = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
            MessageConsumer consumer = receiving.createConsumer(queue);
            take(consumer);
            take(consumer).acknowledge();
            take(consumer);
            receiving.recover();
            Message again = take(consumer);
            assertEquals("c", again.getBody(String.class));
            assertTrue(again.getJMSRedelivered());
        }
        assertEquals("only the one that was seen counts", "c:active:1 d:active:0", stored(queue.getQueueName()));
        assertEquals(2, take(session.createConsumer(queue)).getIntProperty("JMSXDeliveryCount"));
    }

    @Test
    public void closingTheConnectionCountsWhatWasSeen() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        take(connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue));
        connection.close();
        assertEquals("a:active:1 b:active:0", stored(queue.getQueueName()));
    }

    @Test
    public void messagesAreAcknowledgedOneByOne() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        try (Session receiving = connection.createSession(INDIVIDUAL_ACKNOWLEDGE)) {
            MessageConsumer consumer = receiving.createConsumer(queue);
            take(consumer);
            take(consumer).acknowledge();
        }
        assertEquals("a|active", Database.sql("SELECT body, state FROM sb.peek('%s')", queue.getQueueName()));
    }

    @Test
    public void aListenerGetsWhatArrives() throws Exception {
        Queue queue = queue();
        var received = new CompletableFuture<Message>();
        connection.createSession().createConsumer(queue).setMessageListener(received::complete);
        send(queue, "a");
        assertEquals("a", received.get().getBody(String.class));
        awaitEqual("", () -> stored(queue.getQueueName()));
    }

    @Test
    public void receiveNoWaitFindsEveryMessageThatIsWaiting() throws Exception {
        Queue queue = queue();
        for (int i = 0; i < 10; i++) {
            send(queue, "a");
            try (MessageConsumer fresh = session.createConsumer(queue)) {
                assertEquals("a", drain(fresh));
            }
        }

        MessageConsumer consumer = session.createConsumer(queue);
        for (int i = 0; i < 20; i++) {
            Database.sql("SELECT sb.send('%s', 'b', content_type => 'text/plain')", queue.getQueueName());
            assertEquals("b", drain(consumer));
        }
    }

    @Test
    public void aLockLastsUntilTheMessageIsAcknowledged() throws Exception {
        Queue queue = queue("lock_duration => '2 s'");
        String lockEnd = "SELECT locked_until FROM sb.peek('" + queue.getQueueName() + "')";
        send(queue, "a");
        Message message = take(connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue));
        String first = Database.sql(lockEnd);
        until(() -> !Database.sql(lockEnd).equals(first));
        assertEquals("a:locked:1", stored(queue.getQueueName()));
        message.acknowledge();
        awaitEqual("", () -> stored(queue.getQueueName()));
    }

    @Test
    public void aTransactionCommitsAllOrNothing() throws Exception {
        Queue input = queue();
        Queue output = queue();
        Topic topic = topic();
        MessageConsumer subscriber = session.createConsumer(topic);
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(input);
        MessageProducer anonymous = transacted.createProducer(null);
        send(input, "a");

        assertFalse(take(consumer).getJMSRedelivered());
        send(transacted, output, "lost");
        anonymous.send(topic, transacted.createTextMessage("lost"));
        transacted.rollback();

        assertTrue(take(consumer).getJMSRedelivered());
        send(transacted, output, "b");
        anonymous.send(topic, transacted.createTextMessage("c"));
        assertEquals(List.of("a:locked:2", "", ""),
            List.of(stored(input.getQueueName()), stored(output.getQueueName()), drain(subscriber)));
        transacted.commit();
        assertEquals(List.of("", "b:active:0", "c"),
            List.of(stored(input.getQueueName()), stored(output.getQueueName()), drain(subscriber)));
    }

    @Test
    public void aRollbackKeepsTheOrder() throws Exception {
        Topic topic = topic();
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(topic);
        send(topic, "a", "b", "c");
        take(consumer);
        transacted.rollback();
        assertEquals("a b c", drain(consumer));
    }

    @Test
    public void aFailedCommitReturnsWhatWasReceived() throws Exception {
        Queue input = queue();
        Queue output = queue();
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(input);
        send(input, "a");
        take(consumer);
        send(transacted, output, "b");
        Database.sql("SELECT sb.alter_entity('%s', status => 'disabled')", output.getQueueName());
        assertThrows(TransactionRolledBackException.class, transacted::commit);
        assertEquals("a", drain(consumer));
    }

    @Test
    public void closingATransactedSessionRollsBack() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        try (Session transacted = connection.createSession(Session.SESSION_TRANSACTED)) {
            take(transacted.createConsumer(queue));
            send(transacted, queue, "lost");
        }
        awaitEqual("a:active:1 b:active:0", () -> stored(queue.getQueueName()));
    }
}
