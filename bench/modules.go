package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ichido/tests/harness"
)

// A project is how a workload that is not one of the Rust samples is built.
type project struct {
	language string
	// source takes the place of the template's.
	source string
}

var projects = map[workload]project{
	pythonMask: {"python", "python/mask.py"},
	jsMask:     {"js", "js/mask.js"},
}

func succeed(dir, program string, args ...string) error {
	result, err := harness.Command{Path: program, Args: args, Dir: dir, Timeout: 10 * time.Minute}.Run()
	if err == nil && result.Exit != 0 {
		err = fmt.Errorf("%s %q: %s", program, args, result)
	}
	return err
}

// module builds a workload's project once, as a user would.
func (b *bench) module(w workload) ([]byte, error) {
	p, isProject := projects[w]
	if w == avroMask || w == protobufMask {
		w = mask
	}
	if !isProject {
		return harness.Guest(string(w))
	}
	dir := filepath.Join(b.builds, string(w))
	if _, err := os.Stat(dir); err != nil {
		err = succeed(b.builds, "", "new", string(w), "--lang", p.language)
		if err == nil {
			source, readErr := os.ReadFile(p.source)
			err = errors.Join(readErr, os.WriteFile(filepath.Join(dir, "src", "transform"+filepath.Ext(p.source)), source, 0o600))
		}
		if err = errors.Join(err, succeed(dir, "", "build")); err != nil {
			return nil, err
		}
	}
	return os.ReadFile(filepath.Join(dir, "build", string(w)+".wasm"))
}

// quixPython installs Quix Streams once, and returns its interpreter.
func (b *bench) quixPython() (string, error) {
	python := filepath.Join(b.builds, "quix", "bin", "python")
	if _, err := os.Stat(python); err == nil {
		return python, nil
	}
	return python, errors.Join(succeed(b.builds, "python3", "-m", "venv", "quix"),
		succeed(b.builds, python, "-m", "pip", "install", "--quiet", "quixstreams=="+quixVersion))
}
