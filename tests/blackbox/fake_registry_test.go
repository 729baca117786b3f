package blackbox

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"ichido/tests/harness"
)

const (
	registryToken = "registry-3f9a61c07d"
	// firstGUID is that of the schema with the id 1.
	firstGUID = "00000000-0000-0000-0000-000000000001"
)

type storedSchema struct {
	ID         int    `json:"id"`
	Version    int    `json:"version"`
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType,omitempty"`
	subject    string
}

// fakeRegistry has what a real one cannot be made to have: faults, and GUIDs.
type fakeRegistry struct {
	url     string
	mutex   sync.Mutex
	schemas []storedSchema
	fault   http.HandlerFunc
}

func startFakeRegistry(t *testing.T) *fakeRegistry {
	f, routes := &fakeRegistry{}, http.NewServeMux()
	find := func(pattern string, matches func(r *http.Request, sent, stored storedSchema) bool) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var sent storedSchema
			_ = json.NewDecoder(r.Body).Decode(&sent)
			for _, stored := range slices.Backward(f.all()) {
				if matches(r, sent, stored) {
					_ = json.NewEncoder(w).Encode(stored)
					return
				}
			}
			http.Error(w, `{"error_code": 40403}`, 404)
		})
	}
	find("GET /api/schemas/ids/{id}", func(r *http.Request, _, s storedSchema) bool { return r.PathValue("id") == strconv.Itoa(s.ID) })
	find("GET /api/schemas/guids/{id}", func(r *http.Request, _, s storedSchema) bool { return r.PathValue("id") == firstGUID && s.ID == 1 })
	find("GET /api/subjects/{subject}/versions/{version}", func(r *http.Request, _, s storedSchema) bool {
		return r.PathValue("subject") == s.subject && slices.Contains([]string{"latest", strconv.Itoa(s.Version)}, r.PathValue("version"))
	})
	find("POST /api/subjects/{subject}", func(r *http.Request, sent, s storedSchema) bool {
		return r.PathValue("subject") == s.subject && sent.Schema == s.Schema
	})
	routes.HandleFunc("POST /api/subjects/{subject}/versions", func(w http.ResponseWriter, r *http.Request) {
		var sent storedSchema
		_ = json.NewDecoder(r.Body).Decode(&sent)
		_ = json.NewEncoder(w).Encode(storedSchema{ID: f.add(r.PathValue("subject"), sent.Schema)})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		fault := f.fault
		f.mutex.Unlock()
		switch {
		case fault != nil:
			fault(w, r)
		case r.Header.Get("Authorization") != "Bearer "+registryToken:
			w.WriteHeader(401)
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.url = server.URL + "/api"
	return f
}

func (f *fakeRegistry) all() []storedSchema {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.schemas)
}

// add stores an Avro schema, and returns its id.
func (f *fakeRegistry) add(subject, schema string) int {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	added := storedSchema{ID: len(f.schemas) + 1, Version: 1, Schema: schema, subject: subject}
	for _, stored := range f.schemas {
		if stored.subject == subject {
			added.Version++
		}
	}
	f.schemas = append(f.schemas, added)
	return added.ID
}

// fail answers every request with the handler, or with nil, properly again.
func (f *fakeRegistry) fail(fault http.HandlerFunc) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.fault = fault
}

func worldWithFakeRegistry(t *testing.T) (*world, *fakeRegistry) {
	w, registry := emptyWorld(t), startFakeRegistry(t)
	noError(t, w.newHost(harness.HostOptions{
		Flags: []string{"--schema-registry", registry.url, "--log-level", "debug"},
		Env:   []string{"ICHIDO_SCHEMA_REGISTRY_TOKEN=" + registryToken},
	}).Restart())
	return w, registry
}

// avro encodes the fields of a record whose schema has only strings and longs.
func avro(values ...any) string {
	var encoded []byte
	for _, value := range values {
		switch value := value.(type) {
		case int:
			encoded = binary.AppendVarint(encoded, int64(value))
		case string:
			encoded = append(binary.AppendVarint(encoded, int64(len(value))), value...)
		}
	}
	return string(encoded)
}

func framed(id int, values ...any) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + avro(values...)
}
