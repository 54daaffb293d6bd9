import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;

import jakarta.jms.*;
import java.util.List;
import org.junit.Test;

/** The six entities of JMS, on one gateway. */
public class SubscriptionTest extends BothClients {
    private final String name = Database.newName() + " \u00e9/X";

    @Test
    public void aTemporaryQueueTakesRepliesAndServesOnlyItsMaker() throws Exception {
        Queue requests = queue();
        TemporaryQueue replies = session.createTemporaryQueue();
        Message request = session.createMessage();
        request.setJMSReplyTo(replies);
        session.createProducer(requests).send(request);

        Session server = connect(factory(Database.newKey("'listen', entity => '" + requests.getQueueName() + "'")), null).createSession();
        send(server, take(server.createConsumer(requests)).getJMSReplyTo(), "reply");
        Session other = connect(null).createSession();
        assertRefused("another connection", () -> other.createConsumer(other.createQueue(replies.getQueueName())));
        try (MessageConsumer consumer = session.createConsumer(replies)) {
            assertEquals("reply", drain(consumer));
        }
        replies.delete();
        assertFalse(exists(replies.getQueueName()));
    }

    @Test
    public void aTemporaryTopicEndsWithItsConnection() throws Exception {
        TemporaryTopic topic = session.createTemporaryTopic();
        List<MessageConsumer> subscribers = List.of(session.createConsumer(topic), session.createConsumer(topic));
        Session other = connect(null).createSession();
        send(other, topic, "a");
        assertRefused("another connection", () -> other.createConsumer(other.createTopic(topic.getTopicName())));
        for (MessageConsumer subscriber : subscribers) {
            assertEquals("a", drain(subscriber));
        }
        connection.close();
        assertFalse(exists(topic.getTopicName()));
    }

    @Test
    public void eachPlainSubscriberGetsWhatIsSentWhileItIsThere() throws Exception {
        Topic topic = topic();
        send(topic, "before");
        try (MessageConsumer all = session.createConsumer(topic); MessageConsumer some = session.createConsumer(topic, "name = 'b'")) {
            send(topic, "a", "b");
            assertEquals(List.of("a b", "b", "f|f f|f"), List.of(drain(all), drain(some), subscriptions(topic)));
        }
        assertEquals("", subscriptions(topic));
    }

    @Test
    public void aDurableSubscriptionBelongsToItsClientId() throws Exception {
        Topic topic = topic();
        try (Connection first = connect(name)) {
            first.createSession().createDurableConsumer(topic, "audit");
            // Azure's client would keep trying until the id is free.
            assertThrows(InvalidClientIDException.class, () -> connect(qpid(Gateway.shared().url(), MANAGER), name));
        }
        send(topic, "a");
        Session stranger = connect(name.toLowerCase()).createSession();
        assertThrows(InvalidDestinationException.class, () -> stranger.unsubscribe("audit"));

        Session again = connect(name).createSession();
        try (MessageConsumer consumer = again.createDurableConsumer(topic, "audit")) {
            assertEquals("a", drain(consumer));
        }
        assertRefused("not shared", () -> again.createSharedDurableConsumer(topic, "audit"));
        assertEquals("t|f", subscriptions(topic));
        again.unsubscribe("audit");
        assertEquals("", subscriptions(topic));
    }

    @Test
    public void aSharedSubscriptionEndsWithItsLastConsumer() throws Exception {
        Topic topic = topic();
        MessageConsumer first = session.createSharedConsumer(topic, name);
        MessageConsumer second = connect(null).createSession().createSharedConsumer(topic, name);
        assertEquals("f|t", subscriptions(topic));
        send(topic, "a", "b");
        first.close();
        assertEquals(List.of("a", "b"), List.of(drain(second).split(" ")).stream().sorted().toList());
        second.close();
        assertEquals("", subscriptions(topic));
    }

    @Test
    public void oneNameCanMeanFourSubscriptions() throws Exception {
        Topic topic = topic();
        for (Session each : List.of(session, connect(name).createSession())) {
            each.createSharedConsumer(topic, name);
            each.createSharedDurableConsumer(topic, name);
        }
        assertEquals("f|t f|t t|t t|t", subscriptions(topic));
    }

    @Test
    public void aSubscriptionInUseIsNeitherChangedNorDropped() throws Exception {
        Topic topic = topic();
        Topic another = topic();
        Session other = connect(null).createSession();
        MessageConsumer consumer = session.createSharedDurableConsumer(topic, name, "name = 'a'");
        send(topic, "a");
        assertRefused("has a consumer", () -> other.createSharedDurableConsumer(topic, name, "name = 'b'"));
        assertRefused("has a consumer", () -> other.createSharedDurableConsumer(another, name, "name = 'a'"));
        assertRefused("has a consumer", () -> other.unsubscribe(name));
        consumer.close();

        try (MessageConsumer changed = other.createSharedDurableConsumer(topic, name, "name = 'b'")) {
            send(topic, "a", "b");
            assertEquals("b", drain(changed));
        }
        other.createSharedDurableConsumer(another, name).close();
        assertEquals(List.of("", "t|t"), List.of(subscriptions(topic), subscriptions(another)));
        session.unsubscribe(name);
        assertEquals("", subscriptions(another));
    }

    @Test
    public void listenIsEnoughOnlyForADurableSubscriptionThatExists() throws Exception {
        Topic topic = topic();
        Session listener = connect(factory(Database.newKey("'listen'")), null).createSession();
        assertThrows(JMSSecurityException.class, () -> listener.createSharedDurableConsumer(topic, name));
        assertThrows(JMSSecurityException.class, listener::createTemporaryQueue);
        session.createSharedDurableConsumer(topic, name).close();
        send(topic, "a");
        assertThrows(JMSSecurityException.class, () -> listener.unsubscribe(name));
        assertThrows(JMSSecurityException.class, () -> listener.createSharedDurableConsumer(topic, name, "TRUE"));
        assertEquals("a", drain(listener.createSharedDurableConsumer(topic, name)));
    }

    @Test
    public void anyOtherSubscriptionIsReadByItsPath() throws Exception {
        Topic topic = topic();
        String path = Database.sql("SELECT sb.create_subscription('%s', 'audit')", topic.getTopicName());
        send(topic, "a");
        assertEquals("a", drain(session.createConsumer(session.createQueue(path))));
    }
}
