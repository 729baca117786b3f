package ichido.bench;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.DescriptorProtos.DescriptorProto;
import com.google.protobuf.DescriptorProtos.EnumDescriptorProto;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.kafka.streams.kstream.ValueMapper;

/** Hides one field of a dynamic message, as a registry's serde gives one once it has the schema. */
final class ProtobufMask implements ValueMapper<byte[], byte[]> {
  /** The schema's id, and the message's index. */
  private static final int PREFIX_BYTES = 6;

  private static final String FIELDS =
      "INT64 amount,STRING country,STRING currency,STRING customer,STRING email,"
          + "INT64 id,INT32 items,BOOL priority,ENUM status,STRING text";

  private final Descriptor order = describeOrder();
  private final FieldDescriptor email = order.findFieldByName("email");

  private static Descriptor describeOrder() {
    DescriptorProto.Builder message = DescriptorProto.newBuilder().setName("Order");
    EnumDescriptorProto.Builder status = message.addEnumTypeBuilder().setName("Status");
    for (String symbol : "created paid shipped returned".split(" ")) {
      int number = status.getValueCount();
      status.addValueBuilder().setName(symbol).setNumber(number);
    }
    for (String declared : FIELDS.split(",")) {
      String[] typeAndName = declared.split(" ");
      FieldDescriptorProto.Builder field = message.addFieldBuilder();
      field.setName(typeAndName[1]).setNumber(message.getFieldCount());
      field.setType(FieldDescriptorProto.Type.valueOf("TYPE_" + typeAndName[0]));
      if (field.getType() == FieldDescriptorProto.Type.TYPE_ENUM) {
        field.setTypeName("Status");
      }
    }
    FileDescriptorProto file =
        FileDescriptorProto.newBuilder().setSyntax("proto3").addMessageType(message).build();
    try {
      return FileDescriptor.buildFrom(file, new FileDescriptor[0]).getMessageTypes().get(0);
    } catch (DescriptorValidationException error) {
      throw new IllegalStateException(error);
    }
  }

  @Override
  public byte[] apply(byte[] value) {
    try {
      CodedInputStream body =
          CodedInputStream.newInstance(value, PREFIX_BYTES, value.length - PREFIX_BYTES);
      DynamicMessage masked =
          DynamicMessage.newBuilder(order).mergeFrom(body).setField(email, "***").build();
      int size = masked.getSerializedSize();
      byte[] written = new byte[PREFIX_BYTES + size];
      System.arraycopy(value, 0, written, 0, PREFIX_BYTES);
      masked.writeTo(CodedOutputStream.newInstance(written, PREFIX_BYTES, size));
      return written;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
