package ichido.bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.streams.kstream.ValueMapper;

/**
 * Hides one field of a JSON object, as Ichido's sample does: it parses the whole value, but builds
 * no tree, and copies every other byte.
 */
final class Mask implements ValueMapper<byte[], byte[]> {
  private static final JsonFactory JSON = new JsonFactory();
  private static final byte[] HIDDEN = "\"***\"".getBytes(StandardCharsets.US_ASCII);

  private final String field;

  Mask(String field) {
    this.field = field;
  }

  @Override
  public byte[] apply(byte[] value) {
    try (JsonParser parser = JSON.createParser(value)) {
      if (parser.nextToken() != JsonToken.START_OBJECT) {
        throw new JsonParseException(parser, "the value is not an object");
      }
      ByteArrayOutputStream masked = new ByteArrayOutputStream(value.length);
      int copied = 0;
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        parser.nextToken();
        if (name.equals(field)) {
          int start = (int) parser.currentTokenLocation().getByteOffset();
          masked.write(value, copied, start - copied);
          masked.writeBytes(HIDDEN);
          parser.skipChildren().finishToken();
          copied = (int) parser.currentLocation().getByteOffset();
        } else {
          parser.skipChildren();
        }
      }
      if (parser.nextToken() != null) {
        throw new JsonParseException(parser, "more follows the object");
      }
      masked.write(value, copied, value.length - copied);
      return masked.toByteArray();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
