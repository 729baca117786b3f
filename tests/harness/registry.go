package harness

import (
	"path/filepath"
	"strconv"
)

// Registry is a real schema registry, as `ichido registry` runs it.
type Registry struct {
	*Process
	URL string
}

// RegistryURL is where such a registry serves Confluent's API.
func RegistryURL(port int) string { return "http://" + Loopback(port) + "/apis/ccompat/v7" }

// StartRegistry starts one, and waits until it answers.
func StartRegistry(dir string) (*Registry, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	args := []string{"registry", "--data-dir", dir, "--port", strconv.Itoa(port)}
	r := &Registry{&Process{Path: binary, Args: args, LogPath: filepath.Join(dir, "registry.log")}, RegistryURL(port)}
	if err := r.Start(); err != nil {
		return nil, err
	}
	return r, r.waitAlive("the schema registry", func() error {
		_, err := (&API{URL: r.URL}).Call("GET", "/subjects", nil, nil)
		return err
	})
}
