package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ichido/tests/harness"
)

// project is a guest's folder, as `ichido new` makes it.
type project struct {
	*cluster
	dir string
}

const projectName = "guest"

// newReleasedProject has the last release's SDK in place of today's.
func (c *cluster) newReleasedProject(lang string) project {
	c.Helper()
	p, source := project{c, c.TempDir()}, c.path(lastSourceVariable)
	p.ichido("new", projectName, "--lang", lang)
	p.dir = filepath.Join(p.dir, projectName)
	c.ok(os.RemoveAll(p.sdk()))
	c.ok(os.CopyFS(p.sdk(), os.DirFS(filepath.Join(source, "guest-sdk", lang, "sdk"))))
	c.ok(os.CopyFS(filepath.Join(p.sdk(), "wit"), os.DirFS(filepath.Join(source, "wit"))))
	if lang == "js" || lang == "ts" {
		// It names the tools that the release's SDK builds with.
		p.takeFromRelease(filepath.Join("guest-sdk", lang, "template", "package.json"), "package.json")
		p.edit("package.json", "{{name}}", projectName)
	}
	return p
}

func (p project) sdk() string { return filepath.Join(p.dir, "ichido-sdk") }

func (p project) ichido(args ...string) {
	p.Helper()
	result, err := harness.Command{Args: args, Dir: p.dir, Timeout: 10 * time.Minute}.Run()
	p.ok(err)
	p.same(fmt.Sprint(args, result), result.Exit, 0)
}

// takeFromRelease copies one of the release's files into the project.
func (p project) takeFromRelease(from, to string) {
	p.Helper()
	content, err := os.ReadFile(filepath.Join(p.path(lastSourceVariable), from))
	p.ok(err)
	p.ok(os.WriteFile(filepath.Join(p.dir, to), content, 0o600))
}

func (p project) edit(file, old, replacement string) {
	p.Helper()
	path := filepath.Join(p.dir, file)
	content, err := os.ReadFile(path)
	p.ok(err)
	p.same(fmt.Sprintf("whether %s has %q", file, old), strings.Contains(string(content), old), true)
	p.ok(os.WriteFile(path, []byte(strings.ReplaceAll(string(content), old, replacement)), 0o600))
}

func (p project) build() []byte {
	p.Helper()
	p.ichido("build")
	wasm, err := os.ReadFile(filepath.Join(p.dir, "build", projectName+".wasm"))
	p.ok(err)
	return wasm
}

// rebuildWithCurrentSDK relies on `ichido build` to write an SDK that is missing.
func (p project) rebuildWithCurrentSDK() []byte {
	p.Helper()
	p.ok(os.RemoveAll(p.sdk()))
	return p.build()
}
