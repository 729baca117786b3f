package main

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
)

// A format is how an input's values are written. Without one they are JSON.
type format string

const (
	avro     format = "avro"
	protobuf format = "protobuf"

	avroSchemaFile = "streams/src/main/resources/order.avsc"
	avroID         = 1
	protobufID     = 2
	// ProtobufMask.java builds the same message.
	protobufSchema = `syntax = "proto3";
message Order {
  int64 amount = 1; string country = 2; string currency = 3; string customer = 4; string email = 5;
  int64 id = 6; int32 items = 7; bool priority = 8; Status status = 9; string text = 10;
  enum Status { created = 0; paid = 1; shipped = 2; returned = 3; }
}`
)

// orderWriter appends an order's fields, in their order.
type orderWriter struct {
	format format
	bytes  []byte
	field  byte
}

func (w *orderWriter) number(value uint64) {
	w.field++
	switch {
	case w.format == avro:
		w.bytes = binary.AppendVarint(w.bytes, int64(value))
	case value != 0:
		w.bytes = binary.AppendUvarint(append(w.bytes, w.field<<3), value)
	}
}

func (w *orderWriter) flag(value uint64) {
	if w.format == protobuf {
		w.number(value)
		return
	}
	w.bytes = append(w.bytes, byte(value))
}

// length comes before a text.
func (w *orderWriter) length(bytes int) {
	if w.format == avro {
		w.number(uint64(bytes))
		return
	}
	w.field++
	w.bytes = binary.AppendUvarint(append(w.bytes, w.field<<3|2), uint64(bytes))
}

func (w *orderWriter) text(value string) {
	w.length(len(value))
	w.bytes = append(w.bytes, value...)
}

// appendFormatted gives an order with the fields of the JSON ones, in the registry's wire format.
func (g *generator) appendFormatted(to []byte, at place, mask string) []byte {
	const textBytes = 90
	a, b := at.random(3), at.random(4)
	w := orderWriter{format: g.format, bytes: append(to, 0, 0, 0, 0, avroID)}
	if g.format == protobuf {
		w.bytes = append(to, 0, 0, 0, 0, protobufID, 0)
	}
	w.number(a % 100_000)
	w.text(countries[a>>20%8])
	w.text("EUR")
	w.length(12)
	w.bytes = appendHex(w.bytes, b, 12)
	if mask == "" {
		w.length(20)
		w.bytes = append(appendHex(w.bytes, a>>32, 8), "@example.com"...)
	} else {
		w.text(mask)
	}
	w.number(uint64(at.offset*int64(g.partitions) + int64(at.partition)))
	w.number(1 + a>>24%9)
	w.flag(a >> 28 % 2)
	w.number(a >> 30 % 4)
	from := int(b >> 16 % uint64(len(prose)-textBytes))
	w.text(prose[from : from+textBytes])
	return w.bytes
}

// startRegistry serves the two schemas, under any subject. A host asks for each once.
func startRegistry() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		avroSchema, err := os.ReadFile(avroSchemaFile)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		found := map[string]any{"schema": string(avroSchema), "id": avroID, "version": 1}
		if body, _ := io.ReadAll(r.Body); strings.HasSuffix(r.URL.Path, "/ids/2") || strings.Contains(string(body), "PROTOBUF") {
			found = map[string]any{"schema": protobufSchema, "schemaType": "PROTOBUF", "id": protobufID, "version": 1}
		}
		_ = json.NewEncoder(w).Encode(found)
	}))
}
