package helper

import (
	"ichido"
	"ichido/internal/wire"
)

// EncodeRecord makes a record into the value of a request.
func EncodeRecord(record ichido.Record) []byte {
	const roomForTheRest = 128
	out := wire.Writer{Buffer: make([]byte, 0, len(record.Key)+len(record.Value)+roomForTheRest)}
	out.Int32(record.Partition)
	out.Int64(record.Offset)
	out.Int64(wire.Millis(record.Timestamp))
	out.Text(record.Topic)
	out.Bytes(record.Key)
	out.Bytes(record.Value)
	for _, header := range record.Headers {
		out.Text(header.Name)
		out.Bytes(header.Value)
	}
	return out.Buffer
}

// DecodeRecord reads a record from a field of a reply. Null gives nil.
func DecodeRecord(field []byte) *ichido.Record {
	if field == nil {
		return nil
	}
	in := wire.Reader{Buffer: field}
	record := &ichido.Record{
		Partition: in.Int32(),
		Offset:    in.Int64(),
		Timestamp: wire.Time(in.Int64()),
		Topic:     string(in.Bytes()),
		Key:       in.Bytes(),
		Value:     in.Bytes(),
	}
	for in.HasMore() {
		record.Headers = append(record.Headers, ichido.Header{Name: string(in.Bytes()), Value: in.Bytes()})
	}
	return record
}
