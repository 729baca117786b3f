package blackbox

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

const wasmHeader = "\x00asm\x01\x00\x00\x00"

func wasmSized(content string) string {
	return string(binary.AppendUvarint(nil, uint64(len(content)))) + content
}

func wasmSection(id byte, content string) string { return string(rune(id)) + wasmSized(content) }

// wasmPadded returns the same program in different bytes, by way of a custom section.
func wasmPadded(wasm []byte, padding string) []byte {
	return slices.Concat(wasm, []byte(wasmSection(0, wasmSized("padding")+padding)))
}

// handMadeModule is a core module with the batch world's exports, each of which traps.
// Its second function takes two i32 and returns result; importedName is optional.
func handMadeModule(exportName string, result byte, importedName string) []byte {
	module := wasmHeader + wasmSection(1, "\x02\x60\x04\x7f\x7f\x7f\x7f\x01\x7f\x60\x02\x7f\x7f\x01"+string(rune(result)))
	first := rune(0)
	if importedName != "" {
		module += wasmSection(2, "\x01"+wasmSized("env")+wasmSized(importedName)+"\x00\x00")
		first = 1
	}
	trap := wasmSized("\x00\x00\x0b")
	return []byte(module + wasmSection(3, "\x02\x00\x01") + wasmSection(5, "\x01\x00\x01") +
		wasmSection(7, "\x03"+wasmSized("memory")+"\x02\x00"+
			wasmSized("cabi_realloc")+"\x00"+string(first)+wasmSized(exportName)+"\x00"+string(first+1)) +
		wasmSection(10, "\x02"+trap+trap))
}

func TestUnusableUploadsAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	const entry, i32, i64 = "ichido:transform/batch-processor@0.1.0#process-batch", 0x7f, 0x7e
	w := newWorld(t)
	identity := guestBytes(t, "identity")
	for _, c := range []struct {
		name   string
		wasm   []byte
		reason string
	}{
		{"empty", []byte{}, "(?i)empty|not (a )?(wasm|webassembly)"},
		{"not Wasm", []byte("fn main() {}\n"), "(?i)not (a )?(wasm|webassembly)"},
		{"truncated", identity[:len(identity)/2], "(?i)truncated|end.of.file|cut short"},
		{"no export", handMadeModule("other", i32, ""), "(?i)export"},
		{"component with no export", []byte("\x00asm\x0d\x00\x01\x00"), "(?i)export"},
		{"wrong signature", handMadeModule(entry, i64, ""), "process-batch"},
		{"unknown import", handMadeModule(entry, i32, "launch_rockets"), "launch_rockets"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := w.host.API.Upload("bad", c.wasm)
			wantMatch(t, "the detail", wantProblem(t, err, 422, "invalid-module").Detail, c.reason)
		})
	}
	_, err := w.host.API.Upload("Not_A_Name", identity)
	wantProblem(t, err, 400, "invalid-name")

	modules, err := w.host.API.Modules()
	noError(t, err)
	wantEqual(t, "modules stored", len(modules), 0)
	// The control: each hand-made module above has only the one fault.
	wantEqual(t, "the ABI", w.uploadAs("sound", handMadeModule(entry, i32, "")).ABI, "batch")
}

func TestModuleVersions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	api, first := w.host.API, guestBytes(t, "identity")
	second := wasmPadded(first, "2")

	// Whatever content type the client claims, as curl's --data-binary claims a form.
	reply := w.request("POST", "/v1/modules/m/versions", first, "Content-Type: application/x-www-form-urlencoded")
	wantEqual(t, "the first upload's status", reply.Status, 201)
	wantEqual(t, "the same bytes' status", w.request("POST", "/v1/modules/m/versions", first).Status, 200)
	stored := w.uploadAs("m", second)
	wantEqual(t, "the second version", stored.Version, 2)
	wantEqual(t, "its size", stored.Size, len(second))
	wantEqual(t, "its hash", stored.SHA256, fmt.Sprintf("%x", sha256.Sum256(second)))

	spec := w.pipe("t", "identity", 1)
	spec.Module = "m"
	wantEqual(t, "the version pinned", w.put("t", spec).Spec.Version, 2)
	wantProblem(t, api.DeleteVersion("m", 2), 409, "module-in-use")
	modules, err := api.Modules()
	noError(t, err)
	wantEqual(t, "the modules", []string{modules[0].Name, modules[1].Name}, []string{"identity", "m"})
	wantEqual(t, "who uses version 2", modules[1].Versions[1].UsedBy, []string{"t"})

	noError(t, api.Delete("t"))
	noError(t, api.DeleteVersion("m", 2))
	_, err = api.Download("m", 2)
	wantProblem(t, err, 404, "not-found")
	wantEqual(t, "the number after a deletion", w.uploadAs("m", second).Version, 3)

	// "identity" holds the same bytes, and must keep them.
	noError(t, api.DeleteVersion("m", 1))
	w.stopHost(w.host)
	noError(t, w.host.Wipe())
	noError(t, w.host.Restart())
	kept, err := api.Download("identity", 1)
	noError(t, err)
	wantEqual(t, "the bytes are intact", bytes.Equal(kept, first), true)
}

func TestModuleLargerThanAKafkaMessageRunsOnAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	noise := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	large := wasmPadded(guestBytes(t, "identity"), string(noise))
	w.uploadAs("large", large)
	w.stopHost(w.host)

	w = w.via(w.startHost())
	downloaded, err := w.host.API.Download("large", 1)
	noError(t, err)
	wantEqual(t, "the bytes are intact", bytes.Equal(downloaded, large), true)
	spec := w.pipe("t", "identity", 1)
	spec.Module = "large"
	w.put("t", spec)
	w.send(spec.Inputs[0], "a")
	w.drain("t")
	w.wantValues(spec.Outputs[0], "a")
}
