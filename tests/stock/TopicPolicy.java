import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Allows the few settings that a rented cluster does. A topic named "strict" may not even be compacted. */
public class TopicPolicy implements CreateTopicPolicy {
    private static final String ALLOWED =
            "cleanup.policy|compression.type|max.message.bytes|message.timestamp.type|retention\\..*";

    @Override
    public void validate(RequestMetadata request) {
        for (String name : request.configs().keySet()) {
            boolean refused = !name.matches(ALLOWED) || request.topic().contains("strict") && name.equals("cleanup.policy");
            if (refused && !request.topic().startsWith("__")) {
                throw new PolicyViolationException("That is not allowed on this plan");
            }
        }
    }

    @Override
    public void configure(java.util.Map<String, ?> settings) {}

    @Override
    public void close() {}
}
