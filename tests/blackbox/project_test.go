package blackbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ichido/tests/harness"
)

// C builds fastest, and these commands are the same for every language.
const cSource = "src/transform.c"

func TestBareDeployBuildsAndDeploysTheProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := newProject(t, w.name("shout"), "c")

	// Nothing exists yet, not even the input: these are a new user's first commands.
	p.succeed(t, "", "deploy", "--url", w.host.URL)
	wantEqual(t, "the state", w.transform(p.name).Status.State, "running")
	w.send(p.name+"-in", "hello")
	w.drain(p.name)
	w.wantValues(p.name+"-out", "HELLO")

	p.edit(t, cSource, "toupper", "tolower")
	p.edit(t, "ichido.toml", "[spec]", "[spec]\nstamp = true")
	p.succeed(t, "", "deploy", "--url", w.host.URL)
	spec := w.transform(p.name).Spec
	wantEqual(t, "the version and the new setting", fmt.Sprint(spec.Version, spec.Stamp), "2 true")
	w.send(p.name+"-in", "QUIET")
	w.drain(p.name)
	w.wantValues(p.name+"-out", "HELLO", "quiet")
}

func TestDeployWatchSwapsOnSaveAndOutlivesABrokenBuild(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := newProject(t, w.name("watched"), "c")
	in, out := w.topic("watched-in", 1), p.name+"-out"
	binary, err := harness.Binary()
	noError(t, err)
	watcher := &harness.Process{
		Path: binary, Args: []string{"deploy", "--watch", "--url", w.host.URL},
		Dir: p.dir, LogPath: filepath.Join(t.TempDir(), "watch.log"),
	}
	killAtEnd(t, watcher)
	noError(t, watcher.Start())
	waitVersion := func(version int) {
		t.Helper()
		waitUntil(t, fmt.Sprint("version ", version), func() error {
			now, err := w.host.API.Transform(p.name)
			if err == nil && (now.Spec.Version != version || now.Status.State != "running") {
				err = fmt.Errorf("version %d is %s", now.Spec.Version, now.Status.State)
			}
			return err
		})
	}

	waitVersion(1)
	p.edit(t, cSource, "toupper", "a_typing_mistake")
	waitUntil(t, "the compiler's complaint", func() error {
		if !strings.Contains(watcher.Log(), "a_typing_mistake") {
			return errors.New("it is not in the log")
		}
		return nil
	})
	w.send(in, "Before")
	w.drain(p.name)

	p.edit(t, cSource, "a_typing_mistake", "tolower")
	waitVersion(2)
	w.send(in, "After")
	w.drain(p.name)
	w.wantValues(out, "BEFORE", "after")
}

// wantTheSameBuildElsewhere requires that applying a second checkout makes no revision.
func (p project) wantTheSameBuildElsewhere(t *testing.T, lang string) {
	module, err := os.ReadFile(p.module())
	noError(t, err)
	switch lang {
	case "rust":
		// A second build would take a minute, and paths are all that could differ.
		home, err := os.UserHomeDir()
		noError(t, err)
		wantAbsent(t, "the module", string(module), p.dir, home+"/")
	default:
		w := newWorld(t)
		for _, checkout := range []project{p, newProject(t, p.name, lang)} {
			checkout.edit(t, "ichido.toml", `["`+p.name, `["`+w.name(p.name))
			checkout.succeed(t, "", "apply", "--url", w.host.URL)
			checkout.edit(t, "ichido.toml", w.name(p.name), p.name)
		}
		wantEqual(t, "the revisions", w.revisions(), map[string]int{p.name: 1})

	}
}

func TestNewLeavesAnExistingFolderAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t, "mine", "c")
	p.edit(t, cSource, "toupper", "my_own_work")
	again := p.command("", "new", "mine", "--lang", "c")
	again.Dir = filepath.Dir(p.dir)
	result, err := again.Run()
	noError(t, err)
	wantEqual(t, "the exit status", result.Exit, 1)
	source, err := os.ReadFile(filepath.Join(p.dir, cSource))
	noError(t, err)
	wantContains(t, "the source", string(source), "my_own_work")
}

func TestASecondStartCompilesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("copy", "identity", 1)
	w.deploy("copy", spec)
	w.stopHost(w.host)
	compiled := func() map[string]fs.FileInfo {
		files := map[string]fs.FileInfo{}
		folder := filepath.Join(w.host.DataDir, "compiled")
		noError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path], err = entry.Info()
			}
			return err
		}))
		return files
	}
	before := compiled()
	wantEqual(t, "whether anything was compiled", len(before) > 0, true)

	noError(t, w.host.Restart())
	w.send(spec.Inputs[0], "again")
	w.drain("copy")
	w.wantValues(spec.Outputs[0], "again")

	after := compiled()
	wantEqual(t, "the number of compiled files", len(after), len(before))
	for path, old := range before {
		if now := after[path]; now == nil || !os.SameFile(old, now) || !old.ModTime().Equal(now.ModTime()) {
			t.Errorf("%s was written again", path)
		}
	}
}
