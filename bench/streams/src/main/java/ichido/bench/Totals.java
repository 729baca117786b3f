package ichido.bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Re-keys orders by their customer's merchant, totals them by the minute with 30 s of grace, and
 * rolls the minutes up into hours. A value on the way is a count and a total, as two longs.
 */
final class Totals {
  private static final JsonFactory JSON = new JsonFactory();
  private static final Serde<byte[]> BYTES = Serdes.ByteArray();

  private Totals() {}

  /** Writes each minute once to PREFIX-minutes, and each change of an hour to PREFIX-hours. */
  static void add(StreamsBuilder builder, KStream<byte[], byte[]> orders, String prefix) {
    KStream<String, byte[]> byMerchant =
        orders
            .join(
                builder.globalTable("customers", Consumed.with(BYTES, BYTES)),
                (customer, order) -> customer,
                (order, row) ->
                    KeyValue.pair(
                        field(row, "merchant"), sums(1, Long.parseLong(field(order, "amount")))))
            .map((customer, pair) -> pair);
    KStream<Windowed<String>, byte[]> minutes =
        total(byMerchant, Duration.ofMinutes(1), Duration.ofSeconds(30))
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
            .toStream();
    report(minutes, prefix + "-minutes");
    // A minute's result has the timestamp of its last order, so those of one minute are out of order.
    KStream<String, byte[]> closed = minutes.selectKey((window, sums) -> window.key());
    report(total(closed, Duration.ofHours(1), Duration.ofMinutes(2)).toStream(), prefix + "-hours");
  }

  private static KTable<Windowed<String>, byte[]> total(
      KStream<String, byte[]> parts, Duration size, Duration grace) {
    return parts
        .groupByKey(Grouped.with(Serdes.String(), BYTES))
        .windowedBy(TimeWindows.ofSizeAndGrace(size, grace))
        .reduce(
            (a, b) -> sums(count(a) + count(b), amount(a) + amount(b)),
            // With the least retention, it would open a RocksDB for each minute of the history.
            Materialized.<String, byte[], WindowStore<Bytes, byte[]>>with(Serdes.String(), BYTES)
                .withRetention(Duration.ofDays(1)));
  }

  private static void report(KStream<Windowed<String>, byte[]> windows, String topic) {
    String form = "{\"group\":\"%s\",\"start\":%d,\"count\":%d,\"total\":%d}";
    windows
        .map(
            (key, sums) ->
                KeyValue.pair(
                    key.key(),
                    form.formatted(key.key(), key.window().start(), count(sums), amount(sums))))
        .to(topic, Produced.with(Serdes.String(), Serdes.String()));
  }

  private static byte[] sums(long count, long amount) {
    return ByteBuffer.allocate(2 * Long.BYTES).putLong(count).putLong(amount).array();
  }

  private static long count(byte[] sums) {
    return ByteBuffer.wrap(sums).getLong(0);
  }

  private static long amount(byte[] sums) {
    return ByteBuffer.wrap(sums).getLong(Long.BYTES);
  }

  /** Reads a field of a flat JSON object. */
  private static String field(byte[] object, String name) {
    try (JsonParser parser = JSON.createParser(object)) {
      parser.nextToken();
      for (String found = parser.nextFieldName(); found != null; found = parser.nextFieldName()) {
        parser.nextToken();
        if (found.equals(name)) {
          return parser.getText();
        }
      }
      throw new IOException("there is no field " + name);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
