package blackbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"ichido/tests/harness"
)

// waitOwners waits until a transform runs on this many hosts, and workers in all.
func (w *world) waitOwners(name string, hosts, workers int) harness.Transform {
	w.t.Helper()
	return w.waitFor(name, fmt.Sprintf("to run on %d hosts and %d workers", hosts, workers), func(t harness.Transform) bool {
		byHost, byWorker := map[string]bool{}, map[string]bool{}
		for _, p := range t.Status.Partitions {
			byHost[p.Host], byWorker[fmt.Sprint(p.Host, p.Worker)] = true, true
		}
		return t.Status.State == "running" && len(byHost) == hosts && len(byWorker) == workers
	})
}

// waitLiveHosts waits until the host lists this many live ones, which own this many partitions.
func (w *world) waitLiveHosts(count, partitions int) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprintf("%d live hosts with %d partitions", count, partitions), func() error {
		cluster, err := w.host.API.Cluster()
		alive, owned := 0, 0
		for _, host := range cluster.Hosts {
			if host.Alive {
				alive, owned = alive+1, owned+host.Partitions
			}
		}
		if err == nil && (alive != count || owned != partitions) {
			err = fmt.Errorf("%+v", cluster.Hosts)
		}
		return err
	})
}

func TestHostsAndWorkersSharePartitions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 4)
	spec.Workers = 2
	w.put("t", spec)
	load := w.startStream(spec.Inputs[0], roundRobin(4))
	w.waitOwners("t", 1, 2)

	second := w.via(w.startHost())
	for _, view := range []*world{w, second} {
		view.waitOwners("t", 2, 4)
		view.waitLiveHosts(2, 4)
		view.drain("t")
	}

	w.stopHost(w.host)
	second.waitOwners("t", 1, 2)
	second.waitLiveHosts(1, 4)
	noError(t, w.host.Restart())
	w.waitOwners("t", 2, 4)
	w.drain("t")

	second.host.Kill()
	w.waitOwners("t", 1, 2)
	load.finish()
	w.drain("t")
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
}

func TestFrozenHostIsFencedWhenItWakes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	zombie := w.startHost()
	spec := w.pipe("t", "identity", 2)
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	load := w.startStream(spec.Inputs[0], roundRobin(2))
	w.waitRecords(spec.Outputs[0], 100)

	noError(t, zombie.Freeze())
	w.waitOwners("t", 1, 1)
	w.drain("t")
	noError(t, zombie.Thaw())
	w.waitOwners("t", 2, 2)
	load.finish()
	w.drain("t")
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
}

func TestRacingUploadsGetDistinctVersions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := []*harness.Host{w.host, w.startHost()}
	identity := guestBytes(t, "identity")
	versions, failures := make([]int, 6), make([]error, 6)
	var uploads sync.WaitGroup
	for i := range versions {
		uploads.Go(func() {
			version, err := hosts[i%2].API.Upload("m", wasmPadded(identity, fmt.Sprint(i)))
			versions[i], failures[i] = version.Version, err
		})
	}
	uploads.Wait()
	noError(t, errors.Join(failures...))
	wantEqual(t, "the versions", slices.Sorted(slices.Values(versions)), []int{1, 2, 3, 4, 5, 6})
	for i, version := range versions {
		waitUntil(t, "the other host to serve those bytes", func() error {
			wasm, err := hosts[(i+1)%2].API.Download("m", version)
			if err == nil && !slices.Equal(wasm, wasmPadded(identity, fmt.Sprint(i))) {
				return harness.GiveUp(fmt.Errorf("version %d holds another upload", version))
			}
			return err
		})
	}
}

func TestSecondHostOnOneDataDirectoryOrACopyIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 2)
	w.deploy("t", spec)
	copied := t.TempDir()
	noError(t, os.CopyFS(copied, os.DirFS(w.host.DataDir)))
	load := w.startStream(spec.Inputs[0], roundRobin(2))

	for dir, reason := range map[string]string{w.host.DataDir: "in use.*--data-dir", copied: "copy.*identity.json"} {
		twin := w.newHost(harness.HostOptions{DataDir: dir})
		noError(t, twin.Start())
		status, err := twin.WaitExit(harness.Patience)
		noError(t, err)
		wantEqual(t, "the second host's exit status", status, 1)
		wantMatch(t, "its last words", twin.LogTail(1), reason)
	}
	load.finish()
	w.drain("t")
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
}
