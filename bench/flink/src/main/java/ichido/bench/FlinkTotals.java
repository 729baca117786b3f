package ichido.bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * Re-keys orders by their customer's merchant, and totals them by the minute and the hour, exactly
 * once, in one process. Usage: BROKERS INPUT PREFIX
 */
public final class FlinkTotals {
  private static final JsonFactory JSON = new JsonFactory();

  /** Public, so that Flink uses its serializer for plain objects. */
  public static final class Sums {
    public String group;
    public long start, count, total;
  }

  private FlinkTotals() {}

  public static void main(String[] args) throws Exception {
    String brokers = args[0];
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1);
    flink.enableCheckpointing(1000).getConfig().enableObjectReuse();
    KafkaSource<Sums> orders =
        KafkaSource.<Sums>builder()
            .setBootstrapServers(brokers)
            .setTopics(args[1])
            .setGroupId(args[2])
            .setProperty("isolation.level", "read_committed")
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setValueOnlyDeserializer(new Orders(merchants(brokers)))
            .build();
    WatermarkStrategy<Sums> grace = WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofSeconds(30));
    DataStream<Sums> minutes = total(flink.fromSource(orders, grace, "orders"), Duration.ofMinutes(1));
    report(minutes, brokers, args[2] + "-minutes");
    report(total(minutes, Duration.ofHours(1)), brokers, args[2] + "-hours");
    flink.execute();
  }

  /** The table is read once, which spares Flink the work of following it. */
  private static HashMap<String, String> merchants(String brokers) throws IOException {
    HashMap<String, String> merchants = new HashMap<>();
    for (var row : Tables.read(brokers, "customers").entrySet()) {
      try (JsonParser parser = JSON.createParser(row.getValue())) {
        parser.nextToken();
        parser.nextFieldName();
        merchants.put(row.getKey(), parser.nextTextValue());
      }
    }
    return merchants;
  }

  private static final class Orders extends AbstractDeserializationSchema<Sums> {
    private static final long serialVersionUID = 1;
    private final HashMap<String, String> merchants;

    Orders(HashMap<String, String> merchants) {
      this.merchants = merchants;
    }

    @Override
    public Sums deserialize(byte[] order) throws IOException {
      Sums sums = new Sums();
      sums.count = 1;
      try (JsonParser parser = JSON.createParser(order)) {
        parser.nextToken();
        for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
          parser.nextToken();
          switch (name) {
            case "customer" -> sums.group = merchants.get(parser.getText());
            case "amount" -> sums.total = parser.getLongValue();
            default -> parser.skipChildren();
          }
        }
      }
      return sums;
    }
  }

  private static final class AddStart implements WindowFunction<Sums, Sums, String, TimeWindow> {
    private static final long serialVersionUID = 1;

    @Override
    public void apply(String group, TimeWindow window, Iterable<Sums> reduced, Collector<Sums> out) {
      Sums sums = reduced.iterator().next();
      sums.start = window.getStart();
      out.collect(sums);
    }
  }

  private static Sums add(Sums a, Sums b) {
    Sums sums = new Sums();
    sums.group = a.group;
    sums.count = a.count + b.count;
    sums.total = a.total + b.total;
    return sums;
  }

  private static DataStream<Sums> total(DataStream<Sums> parts, Duration size) {
    return parts.keyBy(sums -> sums.group).window(TumblingEventTimeWindows.of(size)).reduce(FlinkTotals::add, new AddStart());
  }

  private static void report(DataStream<Sums> windows, String brokers, String topic) {
    String form = "{\"group\":\"%s\",\"start\":%d,\"count\":%d,\"total\":%d}";
    MapFunction<Sums, String> toJson = sums -> form.formatted(sums.group, sums.start, sums.count, sums.total);
    windows
        .map(toJson)
        .sinkTo(
            KafkaSink.<String>builder()
                .setBootstrapServers(brokers)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(topic)
                .setProperty("transaction.timeout.ms", "60000")
                .setProperty("compression.type", "lz4")
                .setRecordSerializer(
                    KafkaRecordSerializationSchema.builder()
                        .setTopic(topic)
                        .setValueSerializationSchema(new SimpleStringSchema())
                        .build())
                .build());
  }
}
