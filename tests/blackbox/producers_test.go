package blackbox

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// python starts Confluent's Python client, which places keys elsewhere than w.kafka and the host do.
func (w *world) python() *harness.PythonProducer {
	w.t.Helper()
	producer, err := harness.StartPythonProducer(w.brokers)
	noError(w.t, err)
	w.t.Cleanup(producer.Close)
	return producer
}

// producePython is produce through a new Python client.
func (w *world) producePython(topic string, records ...*kgo.Record) {
	w.t.Helper()
	producer := w.python()
	defer producer.Close()
	noError(w.t, producer.Produce(addressed(topic, records)...))
}

// keyedAt makes a record that is placed by its key, so many seconds into yesterday's hour.
func keyedAt(seconds int, key, value string) *kgo.Record {
	record := keyed(key, value)
	record.Timestamp = time.UnixMilli(ms(seconds))
	return record
}

// placedOn makes a record with a key for a partition, as a producer with a partitioner of its own would.
func placedOn(partition int32, key, value string) *kgo.Record {
	return &kgo.Record{Partition: partition, Key: []byte(key), Value: []byte(value)}
}

// taskOf is where Java's partitioner puts a key.
func taskOf(key string, tasks int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(keyed(key, ""), tasks))
}

func keyOfTask(task int32, tasks int) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint("key", i); taskOf(key, tasks) == task {
			return key
		}
	}
}

// keepBusy is a light stream: enough that a topic is never silent.
func (w *world) keepBusy(topic string, next func(i int) *kgo.Record) *stream {
	return w.startStream(topic, func(i int) *kgo.Record {
		time.Sleep(10 * time.Millisecond)
		return next(i)
	})
}
