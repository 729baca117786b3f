package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

const vegaVersion = "3.2.1"

// VegaDataset returns a file, such as "flights-20k.json", from the npm package vega-datasets.
// The package is fetched once, into the user's cache.
func VegaDataset(file string) ([]byte, error) {
	dir, err := vegaDir()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "data", file))
}

var vegaDir = sync.OnceValues(func() (string, error) {
	cache := os.Getenv("ICHIDO_CACHE_DIR")
	if cache == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(home, ".cache", "ichido")
	}
	name := "vega-datasets-" + vegaVersion
	dir := filepath.Join(cache, "datasets", name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "fetching-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	for _, step := range [][]string{
		{"npm", "pack", "--silent", "vega-datasets@" + vegaVersion},
		{"tar", "-xzf", name + ".tgz"},
	} {
		result, err := Command{Path: step[0], Args: step[1:], Dir: scratch}.Run()
		if err != nil {
			return "", fmt.Errorf("fetching %s needs %s: %w", name, step[0], err)
		}
		if result.Exit != 0 {
			return "", fmt.Errorf("%q: %s", step, result)
		}
	}
	// The rename fails if another process got there first, which is as good.
	if err := os.Rename(filepath.Join(scratch, "package"), dir); err != nil && !os.IsExist(err) {
		return "", err
	}
	return dir, nil
})
