package ichido.bench;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Reads a compacted topic into memory. */
final class Tables {
  private Tables() {}

  static Map<String, String> read(String brokers, String topic) {
    Map<String, String> rows = new HashMap<>();
    Map<String, Object> settings = Map.of("bootstrap.servers", brokers);
    try (var table = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      List<TopicPartition> all =
          table.partitionsFor(topic).stream().map(p -> new TopicPartition(p.topic(), p.partition())).toList();
      table.assign(all);
      table.seekToBeginning(all);
      Map<TopicPartition, Long> ends = table.endOffsets(all);
      while (all.stream().anyMatch(p -> table.position(p) < ends.get(p))) {
        table.poll(Duration.ofSeconds(1)).forEach(row -> rows.put(row.key(), row.value()));
      }
    }
    return rows;
  }
}
