import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Forbids settings as a hosted Kafka may: a codec for everyone, and endless retention for one namespace. */
public class TopicPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        if (!topic.topic().startsWith("__") && topic.configs().containsKey("compression.type")) {
            throw new PolicyViolationException("compression.type cannot be set");
        }
        if (topic.topic().startsWith("basic-plan.") && "-1".equals(topic.configs().get("retention.ms"))) {
            throw new PolicyViolationException("retention.ms is at most 7 days on this plan");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
