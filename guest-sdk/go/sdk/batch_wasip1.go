package ichido

// The buffers of the batch world, as docs/batch-abi.md in Ichido's repository lays them out.

import (
	"encoding/binary"
	"math"
	"time"
)

const (
	flagStepwise = 1

	tagDone   = 0
	tagOutput = 1
	tagFailed = 2

	nullLength  = -1
	noPartition = math.MinInt32
	noTimestamp = math.MinInt64
)

type reader struct {
	batch []byte
	at    int
}

func (r *reader) int32() int32 {
	r.at += 4
	return int32(binary.LittleEndian.Uint32(r.batch[r.at-4:]))
}

func (r *reader) int64() int64 {
	r.at += 8
	return int64(binary.LittleEndian.Uint64(r.batch[r.at-8:]))
}

func (r *reader) bytes() []byte {
	length := int(r.int32())
	if length == nullLength {
		return nil
	}
	r.at += length
	// No spare capacity, or an append by the author would overwrite the next record.
	return r.batch[r.at-length : r.at : r.at]
}

func (r *reader) record(topic string, partition int32) Record {
	record := Record{Topic: topic, Partition: partition, Offset: r.int64()}
	if millis := r.int64(); millis != noTimestamp {
		record.Timestamp = time.UnixMilli(millis)
	}
	record.Key = r.bytes()
	record.Value = r.bytes()
	if count := r.int32(); count > 0 {
		record.Headers = make([]Header, count)
		for i := range record.Headers {
			record.Headers[i] = Header{Name: string(r.bytes()), Value: r.bytes()}
		}
	}
	return record
}

type writer struct{ results []byte }

func (w *writer) int32(n int32) { w.results = binary.LittleEndian.AppendUint32(w.results, uint32(n)) }

func (w *writer) int64(n int64) { w.results = binary.LittleEndian.AppendUint64(w.results, uint64(n)) }

func (w *writer) bytes(data []byte) {
	if data == nil {
		w.int32(nullLength)
		return
	}
	w.int32(int32(len(data)))
	w.results = append(w.results, data...)
}

func (w *writer) text(text string) {
	text = validText(text)
	w.int32(int32(len(text)))
	w.results = append(w.results, text...)
}

func (w *writer) output(output *Output) {
	w.results = append(w.results, tagOutput)
	if output.Topic == "" {
		w.int32(nullLength)
	} else {
		w.text(output.Topic)
	}
	if output.Partition == nil {
		w.int32(noPartition)
	} else {
		w.int32(*output.Partition)
	}
	if output.Timestamp.IsZero() {
		w.int64(noTimestamp)
	} else {
		w.int64(output.Timestamp.UnixMilli())
	}
	w.bytes(output.Key)
	w.bytes(output.Value)
	w.int32(int32(len(output.Headers)))
	for _, header := range output.Headers {
		w.text(header.Name)
		w.bytes(header.Value)
	}
}

func (w *writer) result(outputs []Output, err error) {
	if err != nil {
		w.results = append(w.results, tagFailed)
		w.text(err.Error())
		return
	}
	for i := range outputs {
		w.output(&outputs[i])
	}
	w.results = append(w.results, tagDone)
}
