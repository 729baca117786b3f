package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a child that can be signalled and started again. Change its fields only between runs.
type Process struct {
	Path    string
	Args    []string
	Env     []string // NAME=value, on top of an environment without Ichido's settings
	Dir     string   // the working directory; ours if empty
	LogPath string   // both output streams of every run are appended here

	mu      sync.Mutex
	current *run
}

type run struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// startTied starts a child that dies with this process. The kernel sends the death signal when the
// *thread* that forked ends, so that thread is held for as long as the child lives.
func startTied(cmd *exec.Cmd) (*run, error) {
	dieWithParent(cmd)
	r := &run{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(r.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in ProcessState
		}
	}()
	return r, <-started
}

// Start runs the process, without waiting for it to be ready.
func (p *Process) Start() error {
	if p.Running() {
		return fmt.Errorf("process %d is still running", p.Pid())
	}
	if err := os.MkdirAll(filepath.Dir(p.LogPath), 0o755); err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = childEnv(p.Env), p.Dir, log, log
	r, err := startTied(cmd)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = r
	return nil
}

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// Running says whether the process is alive. A frozen one is.
func (p *Process) Running() bool {
	r := p.latest()
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Pid is that of the latest run, or 0 before the first.
func (p *Process) Pid() int {
	if r := p.latest(); r != nil {
		return r.cmd.Process.Pid
	}
	return 0
}

// Signal sends a signal to the running process.
func (p *Process) Signal(signal syscall.Signal) error {
	if !p.Running() {
		return os.ErrProcessDone
	}
	r := p.latest()
	err := r.cmd.Process.Signal(signal)
	if errors.Is(err, os.ErrProcessDone) {
		<-r.done // a moment later; until then it would still count as running
	}
	return err
}

// Kill is kill -9, and returns once the process is gone. It may be dead already.
func (p *Process) Kill() {
	if p.Signal(syscall.SIGKILL) == nil {
		<-p.latest().done
	}
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() error { return p.Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (p *Process) Thaw() error { return p.Signal(syscall.SIGCONT) }

// Terminate sends SIGTERM and returns the exit status.
func (p *Process) Terminate(timeout time.Duration) (int, error) {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return 0, err
	}
	return p.WaitExit(timeout)
}

// WaitExit returns the exit status, which is -1 after a death by signal.
func (p *Process) WaitExit(timeout time.Duration) (int, error) {
	r := p.latest()
	if r == nil {
		return 0, errors.New("the process was never started")
	}
	select {
	case <-r.done:
		return r.cmd.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		return 0, fmt.Errorf("process %d is still running after %s", p.Pid(), timeout)
	}
}

// Fate says how the latest run ended, if it has.
func (p *Process) Fate() string {
	if r := p.latest(); r != nil && !p.Running() {
		return r.cmd.ProcessState.String()
	}
	return "not ended"
}

// Log returns all that the process has printed, over all its runs.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the log's last lines.
func (p *Process) LogTail(count int) string {
	lines := strings.Split(strings.TrimRight(p.Log(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// waitAlive is Wait, except that it ends early if the process does.
func (p *Process) waitAlive(what string, check func() error) error {
	return Wait(Patience, what, func() error {
		if !p.Running() {
			return GiveUp(fmt.Errorf("it has exited:\n%s", p.LogTail(20)))
		}
		return check()
	})
}
