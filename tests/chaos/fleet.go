package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"ichido/tests/harness"
)

// regulars is how many hosts run between faults. One more, the visitor, comes and goes.
const regulars = 3

// member is a host. A fault holds its lock, so one that is free is either running or meant to be off.
type member struct {
	sync.Mutex
	*harness.Host
	name string
	off  bool
}

type fleet struct {
	members []*member
}

func startFleet(c *cluster, name, dir string) (*fleet, error) {
	f := &fleet{}
	for i := range regulars + 1 {
		m := &member{name: fmt.Sprintf("host-%d", i+1), off: true}
		var err error
		m.Host, err = harness.NewHost(harness.HostOptions{Dir: filepath.Join(dir, m.name), Brokers: c.proxied, Cluster: name})
		if err != nil {
			return nil, err
		}
		// A frozen host accepts connections, and never answers.
		m.API.HTTP = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
		f.members = append(f.members, m)
	}
	for _, step := range []func(*member) error{(*member).start, (*member).WaitReady} {
		for _, m := range f.members[:regulars] {
			if err := step(m); err != nil {
				f.kill()
				return nil, err
			}
		}
	}
	return f, nil
}

func (f *fleet) visitor() *member { return f.members[regulars] }

// claim locks a regular host: that one, or else the next that no other fault holds.
func (f *fleet) claim(first int) *member {
	for i := first; ; i++ {
		if m := f.members[i%regulars]; m.TryLock() {
			return m
		}
		time.Sleep(time.Millisecond)
	}
}

// api is that of a regular host which no fault holds just now.
func (f *fleet) api(first int) *harness.API {
	m := f.claim(first)
	defer m.Unlock()
	return m.API
}

func (f *fleet) kill() {
	for _, m := range f.members {
		m.Kill()
	}
}

func (m *member) start() error {
	m.off = false
	return m.Start()
}

// id is the host's part of its transactional ids.
func (m *member) id() (id string, err error) {
	err = harness.Wait(10*time.Second, "the id of "+m.name, func() error {
		view, err := m.API.Cluster()
		id = view.Host
		return err
	})
	return id, err
}
