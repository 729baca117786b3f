package main

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
)

const avroSchemaFile = "streams/src/main/resources/order.avsc"

// appendAvro gives an order with the fields of the JSON ones, in the registry's wire format.
func (g *generator) appendAvro(to []byte, at place, mask string) []byte {
	const textBytes = 90
	a, b := at.random(3), at.random(4)
	text := func(value string) { to = append(binary.AppendVarint(to, int64(len(value))), value...) }
	to = binary.AppendVarint(append(to, 0, 0, 0, 0, 1), int64(a%100_000))
	text(countries[a>>20%8])
	text("EUR")
	to = appendHex(binary.AppendVarint(to, 12), b, 12)
	if mask == "" {
		to = append(appendHex(binary.AppendVarint(to, 20), a>>32, 8), "@example.com"...)
	} else {
		text(mask)
	}
	to = binary.AppendVarint(to, at.offset*int64(g.partitions)+int64(at.partition))
	to = append(binary.AppendVarint(to, int64(1+a>>24%9)), byte(a>>28%2))
	to = binary.AppendVarint(to, int64(a>>30%4))
	from := int(b >> 16 % uint64(len(prose)-textBytes))
	text(prose[from : from+textBytes])
	return to
}

// startRegistry serves the one schema, which a host asks for once.
func startRegistry() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		schema, err := os.ReadFile(avroSchemaFile)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": string(schema)})
	}))
}
