package host

import (
	"unsafe"

	"ichido/internal/wire"
)

//go:wasmimport ichido:transform/config@0.1.0 get
func configGet(name string, ret unsafe.Pointer)

//go:wasmimport ichido:transform/log@0.1.0 write
func Log(level uint32, message string)

//go:wasmimport ichido:transform/state@0.1.0 get
func stateGet(key string, ret unsafe.Pointer)

//go:wasmimport ichido:transform/state@0.1.0 put
func statePut(key, value string)

//go:wasmimport ichido:transform/state@0.1.0 delete
func stateDelete(key string)

//go:wasmimport ichido:transform/state@0.1.0 scan
func stateScan(start string, hasEnd bool, end string, limit uint32, ret unsafe.Pointer)

//go:wasmimport ichido:transform/tables@0.1.0 get
func tableGet(topic, key string, ret unsafe.Pointer)

//go:wasmimport ichido:transform/timers@0.1.0 now
func timersNow(clock uint32, ret unsafe.Pointer)

//go:wasmimport ichido:transform/timers@0.1.0 set
func timersSet(clock uint32, key string, at int64)

//go:wasmimport ichido:transform/timers@0.1.0 cancel
func timersCancel(clock uint32, key string)

//go:wasmimport ichido:transform/timers@0.1.0 hold-watermark
func HoldWatermark(millis int64)

//go:wasmimport ichido:transform/batch-control@0.1.0 proceed
func Proceed(failed bool) bool

//go:wasmimport ichido:transform/batch-helpers@0.1.0 call
func helpersCall(request string, ret unsafe.Pointer)

// Where imports put their results. They are globals because the host calls cabi_realloc in the
// middle of an import, which may move the stack.
var (
	optionalList struct {
		present bool
		list    Span
	}
	optionalTime struct {
		present bool
		millis  int64
	}
	entryList, helperReply Span
)

// list views bytes as a string, which go:wasmimport passes as a pointer and a length.
func list(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func takeOptionalList() []byte {
	if !optionalList.present {
		return nil
	}
	return Take(optionalList.list)
}

func Config(name string) (string, bool) {
	configGet(name, unsafe.Pointer(&optionalList))
	value := takeOptionalList()
	return string(value), value != nil
}

func StateGet(key []byte) []byte {
	stateGet(list(key), unsafe.Pointer(&optionalList))
	return takeOptionalList()
}

func StatePut(key, value []byte) { statePut(list(key), list(value)) }

func StateDelete(key []byte) { stateDelete(list(key)) }

func StateScan(start, end []byte, limit uint32) []Entry {
	type pair struct{ key, value Span }
	stateScan(list(start), end != nil, list(end), limit, unsafe.Pointer(&entryList))
	if entryList.Length == 0 {
		return nil
	}
	pairs := Take(Span{entryList.Address, entryList.Length * uint32(unsafe.Sizeof(pair{}))})
	entries := make([]Entry, entryList.Length)
	for i, p := range unsafe.Slice((*pair)(unsafe.Pointer(&pairs[0])), len(entries)) {
		entries[i] = Entry{Take(p.key), Take(p.value)}
	}
	return entries
}

func TableGet(topic string, key []byte) []byte {
	tableGet(topic, list(key), unsafe.Pointer(&optionalList))
	return takeOptionalList()
}

func Now(clock uint32) (int64, bool) {
	timersNow(clock, unsafe.Pointer(&optionalTime))
	return optionalTime.millis, optionalTime.present
}

func SetTimer(clock uint32, key []byte, at int64) { timersSet(clock, list(key), at) }

func CancelTimer(clock uint32, key []byte) { timersCancel(clock, list(key)) }

func CallHelper(request []byte) wire.Reply {
	helpersCall(list(request), unsafe.Pointer(&helperReply))
	return wire.ReadReply(Take(helperReply))
}
