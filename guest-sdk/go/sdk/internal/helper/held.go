package helper

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"ichido"
)

// Held is a record as it is kept in state. The first byte is a mark, which joins use.
type Held []byte

var order = binary.LittleEndian

// HeldKey ends a state key with OFFSET TOPIC/PARTITION, so that records of one time have a key each,
// in order of offset. Nothing may parse this ending: state can hold keys without the partition.
func HeldKey(start []byte, record ichido.Record) []byte {
	key := slices.Concat(start, Sortable(record.Offset), []byte(record.Topic), []byte("/"))
	return strconv.AppendInt(key, int64(record.Partition), 10)
}

// Hold encodes a record.
func Hold(record ichido.Record) Held {
	held := order.AppendUint32(Held{0}, uint32(record.Partition))
	held = order.AppendUint64(held, uint64(record.Offset))
	held = order.AppendUint64(held, uint64(record.Timestamp.UnixMilli()))
	fields := [][]byte{[]byte(record.Topic), record.Key, record.Value}
	for _, header := range record.Headers {
		fields = append(fields, []byte(header.Name), header.Value)
	}
	for _, field := range fields {
		length := int32(len(field))
		if field == nil {
			length = -1
		}
		held = append(order.AppendUint32(held, uint32(length)), field...)
	}
	return held
}

// Record decodes it.
func (h Held) Record() ichido.Record {
	rest := h[21:]
	next := func() (field []byte) {
		length := int32(order.Uint32(rest))
		if rest = rest[4:]; length >= 0 {
			field, rest = rest[:length:length], rest[length:]
		}
		return field
	}
	record := ichido.Record{
		Partition: int32(order.Uint32(h[1:])),
		Offset:    int64(order.Uint64(h[5:])),
		Timestamp: time.UnixMilli(int64(order.Uint64(h[13:]))),
		Topic:     string(next()),
		Key:       next(),
		Value:     next(),
	}
	for len(rest) > 0 {
		record.Headers = append(record.Headers, ichido.Header{Name: string(next()), Value: next()})
	}
	return record
}

// Mark sets the mark.
func (h Held) Mark() { h[0] = 1 }

// IsMarked reads the mark.
func (h Held) IsMarked() bool { return h[0] == 1 }
