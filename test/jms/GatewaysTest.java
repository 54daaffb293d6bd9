import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import jakarta.jms.*;
import java.util.concurrent.CompletableFuture;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;

/** What belongs to a connection, with a second gateway that dies or loses the database. */
public class GatewaysTest extends Scenario {
    private final String clientId = Database.newName();
    private Gateway second;

    @Before
    public void start() throws Exception {
        second = new Gateway();
    }

    @After
    public void stop() {
        second.close();
    }

    private Connection connectToSecond(String id) throws JMSException {
        return connect(qpid(second.url(), MANAGER), id);
    }

    private static CompletableFuture<JMSException> failureOf(Connection connection) throws JMSException {
        var failure = new CompletableFuture<JMSException>();
        connection.setExceptionListener(failure::complete);
        return failure;
    }

    @Test
    public void gatewaysAgreeOnWhoHasWhat() throws Exception {
        Topic topic = topic();
        Connection there = connectToSecond(clientId);
        Session named = there.createSession();
        TemporaryQueue replies = named.createTemporaryQueue();
        TemporaryTopic news = named.createTemporaryTopic();
        MessageConsumer durable = connectToSecond(null).createSession().createSharedDurableConsumer(topic, clientId);

        assertThrows(InvalidClientIDException.class, () -> connect(clientId));
        assertRefused("another connection", () -> session.createConsumer(session.createQueue(replies.getQueueName())));
        assertRefused("another connection", () -> session.createConsumer(session.createTopic(news.getTopicName())));
        assertRefused("has a consumer", () -> session.unsubscribe(clientId));
        send(replies, "a");
        assertEquals("a", take(named.createConsumer(replies)).getBody(String.class));

        there.close();
        connect(clientId);
        durable.close();
        session.unsubscribe(clientId);
    }

    @Test
    public void aKilledGatewayTakesOnlyWhatWasItsClientsAlone() throws Exception {
        Topic topic = topic();
        Session named = connectToSecond(clientId).createSession();
        TemporaryQueue replies = named.createTemporaryQueue();
        TemporaryTopic news = named.createTemporaryTopic();
        named.createConsumer(topic);
        named.createSharedConsumer(topic, "alone");
        named.createDurableConsumer(topic, "kept");
        connectToSecond(null).createSession().createSharedConsumer(topic, clientId);
        MessageConsumer survivor = session.createSharedConsumer(topic, clientId);
        assertEquals("f|f f|t f|t t|f", subscriptions(topic));

        second.kill();
        awaitEqual("f|t t|f", () -> subscriptions(topic));
        until(() -> !exists(replies.getQueueName()) && !exists(news.getTopicName()));
        send(topic, "a");
        assertEquals("a", drain(survivor));
        assertEquals("a", drain(connect(clientId).createSession().createDurableConsumer(topic, "kept")));
    }

    @Test
    public void aStoppedGatewayReturnsWhatItsClientsHeld() throws Exception {
        Queue queue = queue();
        send(queue, "a");
        take(connectToSecond(null).createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue));
        second.close();
        assertEquals("a:active:1", stored(queue.getQueueName()));
    }

    @Test
    public void losingTheDatabaseEndsOnlyWhatIsNotDurable() throws Exception {
        Topic topic = topic();
        Connection lasting = connectToSecond(clientId);
        Connection fleeting = connectToSecond(null);
        var lastingFailure = failureOf(lasting);
        var fleetingFailure = failureOf(fleeting);
        MessageConsumer durable = lasting.createSession().createDurableConsumer(topic, "kept");
        fleeting.createSession().createConsumer(topic);

        Database.sql("SELECT pg_terminate_backend(pid, %d) FROM pg_stat_activity WHERE application_name = '%d'", PATIENCE, second.port);
        assertTrue(fleetingFailure.get().getMessage().contains("The database was away"));
        awaitEqual("t", () -> Database.sql("SELECT sb._has_consumers(entity) FROM sb.entities WHERE entity ^@ '%s/'", topic.getTopicName()));
        send(topic, "a");
        assertEquals("a", take(durable).getBody(String.class));
        assertThrows(InvalidClientIDException.class, () -> connect(clientId));
        assertFalse(lastingFailure.isDone());
    }
}
