package ichido

// The buffers of the batch world, as docs/batch-abi.md in Ichido's repository lays them out.

import (
	"math"

	"ichido/internal/wire"
)

const (
	flagStepwise = 1

	tagDone   = 0
	tagOutput = 1
	tagFailed = 2

	noPartition = math.MinInt32
)

func readRecord(in *wire.Reader, topic string, partition int32) Record {
	record := Record{Topic: topic, Partition: partition, Offset: in.Int64()}
	record.Timestamp = wire.Time(in.Int64())
	record.Key = in.Bytes()
	record.Value = in.Bytes()
	if count := in.Int32(); count > 0 {
		record.Headers = make([]Header, count)
		for i := range record.Headers {
			record.Headers[i] = Header{Name: string(in.Bytes()), Value: in.Bytes()}
		}
	}
	return record
}

func writeOutput(output *Output) {
	out.Byte(tagOutput)
	out.TextOrNull(validText(output.Topic))
	if output.Partition == nil {
		out.Int32(noPartition)
	} else {
		out.Int32(*output.Partition)
	}
	out.Int64(wire.Millis(output.Timestamp))
	out.Bytes(output.Key)
	out.Bytes(output.Value)
	out.Int32(int32(len(output.Headers)))
	for _, header := range output.Headers {
		out.Text(validText(header.Name))
		out.Bytes(header.Value)
	}
}

func writeResult(outputs []Output, err error) {
	if err != nil {
		out.Byte(tagFailed)
		out.Text(validText(err.Error()))
		return
	}
	for i := range outputs {
		writeOutput(&outputs[i])
	}
	out.Byte(tagDone)
}
