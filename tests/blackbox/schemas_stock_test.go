package blackbox

import (
	"strconv"
	"strings"
	"testing"

	"ichido/tests/harness"
)

// runStock runs one of the programs that are built on other people's clients.
func runStock(t *testing.T, env []string, script string, args ...string) string {
	t.Helper()
	python, err := harness.Python()
	noError(t, err)
	env = append(env, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
	return mustSucceed(t, harness.Command{Path: python, Args: append([]string{"../stock/" + script}, args...), Env: env}).Stdout
}

func TestStockClientsOnTheRegistryOfDev(t *testing.T) {
	t.Parallel()
	port, err := harness.FreePort()
	noError(t, err)
	w := devWorld(t, "--registry", "--registry-port", strconv.Itoa(port))
	noError(t, w.host.Restart())
	specs := map[string]harness.Spec{}
	for _, name := range []string{"avro", "protobuf", "json-schema"} {
		spec := configured(w.pipe(name, "mask", 1), "FIELD=email")
		spec.Formats = map[string]harness.Formats{
			spec.Inputs[0]:  {Key: "registry", Value: "registry"},
			spec.Outputs[0]: {Key: "input", Value: "input"},
		}
		specs[name] = spec
	}
	runStock(t, nil, "clients.py", "write", w.brokers, harness.RegistryURL(port), w.cluster)

	t.Log("the schemas survive a restart")
	w.stopHost(w.host)
	noError(t, w.host.Restart())
	for name, spec := range specs {
		w.put(name, spec)
	}
	for name, spec := range specs {
		wantEqual(t, "the failures of "+name, w.drain(name).Status.Errors, 0)
		for _, subject := range []string{spec.Outputs[0] + "-key", spec.Outputs[0] + "-value"} {
			_, err := (&harness.API{URL: harness.RegistryURL(port)}).Call("GET", "/subjects/"+subject+"/versions/latest", nil, nil)
			noError(t, err)
		}
	}
	runStock(t, nil, "clients.py", "check", w.brokers, harness.RegistryURL(port), w.cluster)
	wantContains(t, "consume", w.cli("consume", specs["avro"].Outputs[0]), `"price":"-12345678901234567890.1200"`, `"day":"1969-07-20"`)

	t.Log("a spec's own schema is registered, unless the registry finds it incompatible")
	spec := configured(w.pipe("own", "mask", 1), "FIELD=email")
	spec.Formats = map[string]harness.Formats{spec.Outputs[0]: {Value: fields{"type": "avro", "schema": orderSchema}}}
	w.send(spec.Inputs[0], `{"cents": 5, "email": "a"}`)
	w.put("own", spec)
	wantEqual(t, "the output after its id", string(w.waitRecords(spec.Outputs[0], 1)[0].Value[5:]), avro("***", 5))
	spec.Formats[spec.Outputs[0]] = harness.Formats{Value: fields{"type": "avro", "schema": strings.Replace(orderSchema, "long", "boolean", 1)}}
	_, err = w.host.API.Put("own", spec)
	wantProblem(t, err, 422, "invalid-spec", "incompatible")
}
