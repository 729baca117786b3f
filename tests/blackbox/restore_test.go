package blackbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func stateDir(host *harness.Host) string { return filepath.Join(host.DataDir, "state") }

func stateFiles(host *harness.Host) []string { return stateEntries(host, false) }

// stateEntries lists the folders, or else the files, of a host's stores. They may be going while it looks.
func stateEntries(host *harness.Host, folders bool) (paths []string) {
	_ = filepath.WalkDir(stateDir(host), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() == folders {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestDamagedDiskIsRebuilt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(2)
	w.put("t", spec)
	countMore := func() {
		t.Helper()
		var records []*kgo.Record
		for i := range 50 {
			records = append(records, countedKeys(i))
		}
		w.produce(spec.Inputs[0], records...)
		w.drain("t")
		w.wantCounts(spec)
	}
	rewrite := func(change func(content []byte) []byte) {
		paths := stateFiles(w.host)
		wantEqual(t, "there are files to damage", len(paths) > 0, true)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			noError(t, err)
			noError(t, os.WriteFile(path, change(content), 0o600))
		}
	}
	backup := t.TempDir()
	countMore()
	for _, damage := range []struct {
		name string
		do   func()
	}{
		{"none, but a backup is made", func() { noError(t, os.CopyFS(backup, os.DirFS(stateDir(w.host)))) }},
		{"the old backup is put back", func() {
			noError(t, os.RemoveAll(stateDir(w.host)))
			noError(t, os.CopyFS(stateDir(w.host), os.DirFS(backup)))
		}},
		{"garbage", func() { rewrite(func([]byte) []byte { return []byte(incompressible(10000)) }) }},
		{"cut in half", func() { rewrite(func(b []byte) []byte { return b[:len(b)/2] }) }},
		{"one flipped bit in each key", func() {
			rewrite(func(b []byte) []byte { return []byte(strings.ReplaceAll(string(b), "key", "kex")) })
		}},
		{"wiped", func() { noError(t, w.host.Wipe()) }},
	} {
		t.Log("damage:", damage.name)
		w.stopHost(w.host)
		damage.do()
		noError(t, w.host.Restart())
		countMore()
	}
}

func TestCrashAroundTheCommitNeitherLosesNorRepeatsAWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(1)
	w.deploy("t", spec)
	for _, point := range []string{"after-send-offsets", "after-commit"} {
		w.host.Env = []string{"ICHIDO_CRASH_AT=" + point}
		noError(t, w.host.Restart())
		w.produce(spec.Inputs[0], countedKeys(0), countedKeys(1))
		_, err := w.host.WaitExit(harness.Patience)
		noError(t, err)

		w.host.Env = nil
		noError(t, w.host.Restart())
		w.produce(spec.Inputs[0], countedKeys(0), countedKeys(1))
		w.drain("t")
		w.wantCounts(spec)
	}
}

// An open transaction hides the committed records behind it, so a restore that stopped at the last
// stable offset would go on with old state (KAFKA-10167).
func TestRestoreWaitsBehindAnOpenTransaction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(1)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	w.produce(in, countedKeys(0))
	group := w.drain("t").Status.Group
	changelog := w.changelogOf("t")
	var tombstones []*kgo.Record
	for _, change := range w.read(changelog) {
		tombstones = append(tombstones, &kgo.Record{Key: change.Key})
	}
	open := w.begin(changelog, tombstones...)
	w.produce(in, countedKeys(0))
	w.drain("t")

	w.stopHost(w.host)
	noError(t, w.host.Wipe())
	w.produce(in, countedKeys(0))
	noError(t, w.host.Restart())
	w.waitFor("t", "to show a restore that is part done", func(t harness.Transform) bool {
		if t.Status.State != "restoring" {
			return false
		}
		restore := t.Status.Partitions[0].Restore
		return restore != nil && 0 < restore.Done && restore.Done < restore.Total
	})
	member := w.onlyMember(group)
	time.Sleep(7 * time.Second) // past the session time-out: what is tested is that nothing happens
	wantEqual(t, "the group's member", w.onlyMember(group), member)
	w.wantValues(out, "1", "2")

	noError(t, open.Abort())
	w.drain("t")
	w.wantValues(out, "1", "2", "3")
}

func (w *world) onlyMember(group string) string {
	w.t.Helper()
	members := w.describeGroup(group).Members
	wantEqual(w.t, "members of the group", len(members), 1)
	return members[0].MemberID
}

func TestLostChangelogHalts(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"deleted while running", "re-created while stopped"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			spec := w.counterSpec(1)
			in, out := spec.Inputs[0], spec.Outputs[0]
			w.put("t", spec)
			w.produce(in, countedKeys(0), countedKeys(0))
			w.drain("t")
			changelog := w.changelogOf("t")
			if how == "deleted while running" {
				noError(t, w.kafka.DeleteTopic(changelog))
			} else {
				w.stopHost(w.host)
				noError(t, w.host.Wipe())
				noError(t, w.kafka.DeleteTopic(changelog))
				noError(t, w.kafka.CreateTopic(changelog, 1, "cleanup.policy=compact"))
				noError(t, w.host.Restart())
			}
			w.produce(in, countedKeys(0))
			wantContains(t, "the remedy", w.waitHalt("t", "changelog-lost").Halt.Remedy, "clear")
			w.wantValues(out, "1", "2")

			w.pauseAndReset("t", harness.Reset{To: "earliest", State: "clear"})
			w.drain("t")
			w.wantValues(out, "1", "2", "1", "2", "3")
		})
	}
}

func TestDeletingATransformDeletesItsState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	absent := w.startHost()
	spec := w.counterSpec(2)
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	w.produce(spec.Inputs[0], keyed(keyA, ""), keyed(keyB, ""))
	w.drain("t")
	changelog := w.changelogOf("t")
	settings, err := w.kafka.TopicConfig(changelog)
	noError(t, err)
	wantEqual(t, "the changelog's policy", settings["cleanup.policy"], "compact")
	// Each store is a folder.
	folders := func(host *harness.Host) int { return len(stateEntries(host, true)) }
	before := []int{folders(w.host), folders(absent)}

	w.stopHost(absent)
	noError(t, w.host.API.Delete("t"))
	noError(t, absent.Restart())
	waitUntil(t, "the changelog and the stores to go", func() error {
		topics, err := w.kafka.Topics(changelog)
		if len(topics) > 0 || folders(w.host) >= before[0] || folders(absent) >= before[1] {
			return fmt.Errorf("left: %v %v %v", topics, stateFiles(w.host), stateFiles(absent))
		}
		return err
	})
	w.put("t", spec)
	w.drain("t")
	w.wantValues(spec.Outputs[0], "1", "1", "1", "1")
}
