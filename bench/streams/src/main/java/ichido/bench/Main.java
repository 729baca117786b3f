package ichido.bench;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Properties;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;

/** Runs one of the benchmark's workloads, exactly once, until it is told to stop. */
public final class Main {
  private Main() {}

  public static void main(String[] args) throws IOException {
    if (args.length < 4) {
      System.err.println("usage: WORKLOAD INPUT OUTPUT PROPERTIES [NAME=VALUE]...");
      System.exit(2);
    }
    Properties properties = settings(Path.of(args[3]), Arrays.copyOfRange(args, 4, args.length));
    KafkaStreams streams = new KafkaStreams(topology(args[0], args[1], args[2]), properties);
    streams.setStateListener(
        (state, before) -> {
          if (state == KafkaStreams.State.ERROR) {
            Runtime.getRuntime().halt(1);
          }
        });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static Properties settings(Path file, String[] overrides) throws IOException {
    Properties properties = new Properties();
    properties.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    properties.put(StreamsConfig.producerPrefix(ProducerConfig.ACKS_CONFIG), "all");
    properties.put(StreamsConfig.producerPrefix(ProducerConfig.COMPRESSION_TYPE_CONFIG), "lz4");
    try (Reader reader = Files.newBufferedReader(file)) {
      properties.load(reader);
    }
    for (String override : overrides) {
      String[] nameAndValue = override.split("=", 2);
      properties.put(nameAndValue[0], nameAndValue[1]);
    }
    return properties;
  }

  private static Topology topology(String workload, String input, String output) {
    StreamsBuilder builder = new StreamsBuilder();
    // Bytes in and out: nothing is decoded that the workload does not need.
    KStream<byte[], byte[]> records =
        builder.stream(input, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()));
    if (workload.equals("totals")) {
      Totals.add(builder, records, output);
      return builder.build();
    }
    KStream<byte[], byte[]> results =
        switch (workload) {
          case "identity" -> records;
          case "mask" -> records.mapValues(new Mask("email"));
          case "avro-mask" -> records.mapValues(new AvroMask());
          case "protobuf-mask" -> records.mapValues(new ProtobufMask());
          case "counter" -> {
            builder.addStateStore(Counter.store());
            yield records.processValues(Counter::new, Counter.STORE);
          }
          default -> throw new IllegalArgumentException("there is no workload " + workload);
        };
    results.to(output, Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    return builder.build();
  }
}
