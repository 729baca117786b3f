package harness

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Overlay copies a guest's sources over a project from `ichido new`, without what was built beside them.
func Overlay(folder, project string) error {
	source := os.DirFS(folder)
	return fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && path != "src":
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		content, err := fs.ReadFile(source, path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(project, path), content, 0o600)
	})
}
