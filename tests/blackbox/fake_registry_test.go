package blackbox

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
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
	ID         int      `json:"id"`
	Subject    string   `json:"subject"`
	Version    int      `json:"version"`
	Schema     string   `json:"schema"`
	SchemaType string   `json:"schemaType,omitempty"`
	References []fields `json:"references,omitempty"`
	RuleSet    fields   `json:"ruleSet,omitempty"`
}

// context is the start of a subject such as ":.eu:orders-value". Each context counts its own ids.
func (s storedSchema) context() string { return s.Subject[:strings.LastIndex(s.Subject, ":")+1] }

// fakeRegistry has what a real one cannot be made to have: faults, GUIDs, contexts and rules.
type fakeRegistry struct {
	url     string
	mutex   sync.Mutex
	schemas []storedSchema
	// faults are by method and path. That of "" is for every request.
	faults map[string]http.HandlerFunc
	// headers are those of the last request.
	headers http.Header
}

func startFakeRegistry(t *testing.T) *fakeRegistry {
	f, routes := &fakeRegistry{faults: map[string]http.HandlerFunc{}}, http.NewServeMux()
	type matcher func(r *http.Request, sent, stored storedSchema) bool
	find := func(pattern string, inTurn ...matcher) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var sent storedSchema
			_ = json.NewDecoder(r.Body).Decode(&sent)
			for _, matches := range inTurn {
				for _, stored := range slices.Backward(f.all()) {
					if matches(r, sent, stored) {
						_ = json.NewEncoder(w).Encode(stored)
						return
					}
				}
			}
			noSuchSchema(w, r)
		})
	}
	find("GET /api/schemas/ids/{id}", func(r *http.Request, _, s storedSchema) bool {
		return r.PathValue("id") == strconv.Itoa(s.ID) && s.Subject == s.context()+r.FormValue("subject")
	}, func(r *http.Request, _, s storedSchema) bool {
		return r.PathValue("id") == strconv.Itoa(s.ID) && s.context() == ""
	})
	find("GET /api/schemas/guids/{id}", func(r *http.Request, _, s storedSchema) bool { return r.PathValue("id") == firstGUID && s.ID == 1 })
	find("GET /api/subjects/{subject}/versions/{version}", func(r *http.Request, _, s storedSchema) bool {
		return r.PathValue("subject") == s.Subject && slices.Contains([]string{"latest", strconv.Itoa(s.Version)}, r.PathValue("version"))
	})
	find("POST /api/subjects/{subject}", func(r *http.Request, sent, s storedSchema) bool {
		return r.PathValue("subject") == s.Subject && sent.Schema == s.Schema
	})
	routes.HandleFunc("POST /api/subjects/{subject}/versions", func(w http.ResponseWriter, r *http.Request) {
		sent := storedSchema{Subject: r.PathValue("subject")}
		_ = json.NewDecoder(r.Body).Decode(&sent)
		// As in Confluent's, a schema keeps its id under another subject of its context.
		for _, stored := range slices.Backward(f.all()) {
			if stored.Schema == sent.Schema && stored.context() == sent.context() {
				sent.ID = stored.ID
			}
		}
		_ = json.NewEncoder(w).Encode(fields{"id": f.store(sent)})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		f.headers = r.Header.Clone()
		fault := f.faults[""]
		if fault == nil {
			fault = f.faults[r.Method+" "+strings.TrimPrefix(r.URL.Path, "/api")]
		}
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

func noSuchSchema(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, `{"error_code": 40403}`, 404)
}

func refusing(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, fmt.Sprintf(`{"message": %q}`, message), status)
	}
}

func (f *fakeRegistry) all() []storedSchema {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.schemas)
}

func (f *fakeRegistry) versions(subject string) []storedSchema {
	return slices.DeleteFunc(f.all(), func(s storedSchema) bool { return s.Subject != subject })
}

func (f *fakeRegistry) lastHeader(name string) string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.headers.Get(name)
}

// add stores an Avro schema under a new id, and returns that.
func (f *fakeRegistry) add(subject, schema string) int {
	return f.store(storedSchema{Subject: subject, Schema: schema})
}

// store gives a schema its subject's next version, and a new id unless it has one. It returns the id.
func (f *fakeRegistry) store(added storedSchema) int {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	added.Version = 1
	lastID := 0
	for _, stored := range f.schemas {
		if stored.Subject == added.Subject {
			added.Version++
		}
		if stored.context() == added.context() {
			lastID = max(lastID, stored.ID)
		}
	}
	added.ID = cmp.Or(added.ID, lastID+1)
	f.schemas = append(f.schemas, added)
	return added.ID
}

// fail answers every request with the handler, or with nil, properly again.
func (f *fakeRegistry) fail(fault http.HandlerFunc) { f.failOn("", fault) }

// failOn is fail for one request, such as "GET /schemas/ids/1".
func (f *fakeRegistry) failOn(request string, fault http.HandlerFunc) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.faults[request] = fault
}

func requestForID(id int) string { return fmt.Sprint("GET /schemas/ids/", id) }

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
