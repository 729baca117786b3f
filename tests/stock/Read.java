import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Read BROKERS COUNT TOPIC...: prints so many committed records of each topic's partition 0. */
public class Read {
    public static void main(String[] arguments) {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", arguments[0], "isolation.level", "read_committed", "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            for (String topic : List.of(arguments).subList(2, arguments.length)) {
                consumer.assign(List.of(new TopicPartition(topic, 0)));
                for (int left = Integer.parseInt(arguments[1]); left > 0; ) {
                    for (var record : consumer.poll(Duration.ofSeconds(1))) {
                        System.out.println("CreateTime:" + record.timestamp() + "\t" + record.key() + "\t" + record.value());
                        left--;
                    }
                }
            }
        }
    }
}
