// A transform on Redpanda's Go SDK, with the commands of the Rust one in ../redpanda.
package main

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redpanda-data/redpanda/src/transform-sdk/go/transform"
)

func main() {
	if _, refuse := os.LookupEnv("REFUSE_TO_START"); refuse {
		panic("told not to start")
	}
	transform.OnRecordWritten(obey)
}

func obey(event transform.WriteEvent, writer transform.RecordWriter) error {
	record := event.Record()
	reply := func(text string) error {
		return writer.Write(transform.Record{Key: record.Key, Value: []byte(text)})
	}
	switch command, argument, _ := strings.Cut(string(record.Value), " "); command {
	case "drop":
	case "twice":
		return errors.Join(writer.Write(record), reply("again"))
	case "env":
		if value, ok := os.LookupEnv(argument); ok {
			return reply(value)
		}
		return reply("unset")
	case "time":
		return reply(strconv.FormatInt(record.Timestamp.UnixMilli(), 10))
	case "clock":
		return reply(strconv.FormatInt(time.Now().UnixMilli(), 10))
	case "to":
		return writer.Write(record, transform.ToTopic(argument))
	case "fail":
		return errors.Join(writer.Write(record), errors.New(argument))
	case "panic":
		panic(errors.Join(writer.Write(record), errors.New(argument)))
	case "exit":
		os.Exit(0)
	case "spin":
		for {
		}
	default:
		return writer.Write(record)
	}
	return nil
}
