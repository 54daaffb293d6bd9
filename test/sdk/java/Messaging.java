import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.core.amqp.AmqpTransportType;
import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusErrorContext;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusMessageBatch;
import com.azure.messaging.servicebus.ServiceBusProcessorClient;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessageContext;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusRuleManagerClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.ServiceBusSessionReceiverClient;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.ServiceBusReceiveMode;
import com.azure.messaging.servicebus.models.SubQueue;
import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;

/** The operations that use AMQP, all on one connection. */
final class Messaging {
    private final ServiceBusClientBuilder builder;
    private final Map<String, ServiceBusSenderClient> senders = new HashMap<>();
    private final List<ServiceBusReceiverClient> receivers = new ArrayList<>();
    private final List<ServiceBusReceivedMessage> messages = new ArrayList<>();
    private final Deque<Runnable> closers = new ArrayDeque<>();
    private final Queue<String> handlerCalls = new ConcurrentLinkedQueue<>();
    private final Transactions transactions = new Transactions();
    private ServiceBusProcessorClient processor;

    Messaging(JsonNode request) {
        boolean websockets = request.get("websockets").asBoolean();
        builder = new ServiceBusClientBuilder()
            .connectionString(Convert.text(request, "connection_string"))
            .transportType(websockets ? AmqpTransportType.AMQP_WEB_SOCKETS : AmqpTransportType.AMQP)
            .retryOptions(
                new AmqpRetryOptions().setMaxRetries(request.get("retries").asInt()).setDelay(Duration.ofMillis(100)));
        if (request.path("cross_entity").asBoolean()) {
            builder.enableCrossEntityTransactions();
        }
    }

    Object perform(String operation, JsonNode request) {
        if (request.has("receiver")) {
            return useReceiver(operation, request, receivers.get(request.get("receiver").asInt()));
        }
        if (operation.equals("begin") || request.has("transaction")) {
            return transactions.useSender(operation, request, sender(Convert.text(request, "entity")));
        }
        String entity = Convert.text(request, "entity");
        int concurrency = request.path("concurrency").asInt();
        List<ServiceBusMessage> outgoing = Convert.map(request.path("messages"), Convert::build);

        switch (operation) {
            case "disconnect" -> closers.forEach(Runnable::run);
            case "send" -> sender(entity).sendMessage(Convert.build(request.get("message")));
            case "send_batch" -> {
                return sendBatch(sender(entity), outgoing);
            }
            case "schedule" -> {
                Instant at = Instant.ofEpochMilli(request.get("at").asLong());
                return sender(entity).scheduleMessages(outgoing, at.atOffset(ZoneOffset.UTC));
            }
            case "cancel" -> sender(entity).cancelScheduledMessages(numbers(request));
            case "open_receiver" -> {
                return openReceiver(entity, request);
            }
            case "accept_session" -> {
                return acceptSession(entity, Convert.text(request, "session_id"));
            }
            case "replace_default_rule" -> {
                return replaceDefaultRule(request);
            }
            case "start_processor" -> start(builder.processor().queueName(entity).maxConcurrentCalls(concurrency)
                .processMessage(handler(concurrency)).processError(Messaging::report).buildProcessorClient());
            case "start_session_processor" -> start(builder.sessionProcessor().queueName(entity)
                .maxConcurrentSessions(concurrency)
                .processMessage(handler(concurrency)).processError(Messaging::report).buildProcessorClient());
            case "stop_processor" -> {
                processor.close();
                return handlerCalls;
            }
            default -> throw new UnsupportedOperationException(operation);
        }
        return null;
    }

    private Object useReceiver(String operation, JsonNode request, ServiceBusReceiverClient receiver) {
        int count = request.path("count").asInt();
        var message = request.has("message") ? messages.get(request.get("message").asInt()) : null;

        return switch (operation) {
            case "receive" -> keep(receiver.receiveMessages(count));
            case "peek" -> keep(receiver.peekMessages(count, request.get("start").asLong()));
            case "receive_deferred" -> keep(receiver.receiveDeferredMessageBatch(numbers(request)));
            case "renew_lock" -> Convert.milliseconds(receiver.renewMessageLock(message));
            case "renew_session" -> Convert.milliseconds(receiver.renewSessionLock());
            case "get_state" -> receiver.getSessionState();
            default -> {
                if (request.has("transaction")) {
                    transactions.settle(operation, request, receiver, message);
                } else {
                    change(operation, request, receiver, message);
                }
                yield null;
            }
        };
    }

    private static void change(
        String operation, JsonNode request, ServiceBusReceiverClient receiver, ServiceBusReceivedMessage message) {
        switch (operation) {
            case "close_receiver" -> receiver.close();
            case "complete" -> receiver.complete(message);
            case "abandon" -> receiver.abandon(message);
            case "defer" -> receiver.defer(message);
            case "dead_letter" -> receiver.deadLetter(message, new DeadLetterOptions()
                .setDeadLetterReason(Convert.text(request, "reason"))
                .setDeadLetterErrorDescription(Convert.text(request, "description")));
            case "set_state" -> receiver.setSessionState(Convert.bytes(request, "state"));
            default -> throw new UnsupportedOperationException(operation);
        }
    }

    private static List<Long> numbers(JsonNode request) {
        return Convert.map(request.get("numbers"), JsonNode::asLong);
    }

    private ServiceBusSenderClient sender(String entity) {
        return senders.computeIfAbsent(entity, name -> {
            ServiceBusSenderClient sender = builder.sender().queueName(name).buildClient();
            closers.push(sender::close);
            return sender;
        });
    }

    private static int sendBatch(ServiceBusSenderClient sender, List<ServiceBusMessage> outgoing) {
        ServiceBusMessageBatch batch = sender.createMessageBatch();
        for (ServiceBusMessage message : outgoing) {
            if (!batch.tryAddMessage(message)) {
                break;
            }
        }
        sender.sendMessages(batch);
        return batch.getCount();
    }

    private int openReceiver(String entity, JsonNode request) {
        var options = builder.receiver().maxAutoLockRenewDuration(Duration.ZERO);
        if (request.has("subscription")) {
            options.topicName(entity).subscriptionName(Convert.text(request, "subscription"));
        } else {
            options.queueName(entity);
        }
        if (request.path("delete").asBoolean()) {
            options.receiveMode(ServiceBusReceiveMode.RECEIVE_AND_DELETE);
        }
        if (request.path("dead_letters").asBoolean()) {
            options.subQueue(SubQueue.DEAD_LETTER_QUEUE);
        }
        return keep(options.buildClient());
    }

    private Map<String, Object> acceptSession(String entity, String sessionId) {
        ServiceBusSessionReceiverClient sessions =
            builder.sessionReceiver().queueName(entity).maxAutoLockRenewDuration(Duration.ZERO).buildClient();
        closers.push(sessions::close);

        var receiver = sessionId == null ? sessions.acceptNextSession() : sessions.acceptSession(sessionId);
        return Map.of("receiver", keep(receiver), "session_id", receiver.getSessionId());
    }

    private int keep(ServiceBusReceiverClient receiver) {
        closers.push(receiver::close);
        receivers.add(receiver);
        return receivers.size() - 1;
    }

    private List<Map<String, Object>> keep(Iterable<ServiceBusReceivedMessage> received) {
        return Convert.map(received, message -> {
            Map<String, Object> fields = Convert.describe(message);
            fields.put("handle", messages.size());
            messages.add(message);
            return fields;
        });
    }

    private List<Map<String, Object>> replaceDefaultRule(JsonNode request) {
        try (ServiceBusRuleManagerClient rules = builder.ruleManager()
            .topicName(Convert.text(request, "topic"))
            .subscriptionName(Convert.text(request, "subscription"))
            .buildClient()) {
            rules.deleteRule("$Default");
            rules.createRule(Convert.text(request, "name"), Administration.ruleOptions(request));
            return Convert.map(rules.listRules(), Administration::describe);
        }
    }

    private void start(ServiceBusProcessorClient built) {
        processor = built;
        closers.push(processor::close);
        processor.start();
    }

    private Consumer<ServiceBusReceivedMessageContext> handler(int concurrency) {
        CompletableFuture<Void> allRunning = new CompletableFuture<>();
        return context -> {
            ServiceBusReceivedMessage message = context.getMessage();
            boolean isFirst = !handlerCalls.contains(message.getMessageId());

            handlerCalls.add(message.getMessageId());
            if (handlerCalls.size() >= concurrency) {
                allRunning.complete(null);
            }
            allRunning.join();
            if (isFirst && message.getSubject().equals("fail")) {
                throw new IllegalStateException("the handler failed, as it was asked to");
            }
        };
    }

    private static void report(ServiceBusErrorContext context) {
        System.err.println(context.getException());
    }
}
