package harness

import (
	"bytes"
	"fmt"
	"os/exec"
	"time"
)

// Command is one run of a program, to its end.
type Command struct {
	Path    string // the ichido binary if empty
	Args    []string
	Env     []string // NAME=value, on top of an environment without Ichido's settings
	Dir     string
	Stdin   []byte
	Timeout time.Duration // Patience if zero
}

// Result is what a Command left behind.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\nstdout: %.4000s\nstderr: %.4000s", r.Exit, r.Stdout, r.Stderr)
}

// Run returns an error only if the program could not start or did not end; see Result.Exit.
func (c Command) Run() (Result, error) {
	if c.Path == "" {
		var err error
		if c.Path, err = Binary(); err != nil {
			return Result{}, err
		}
	}
	if c.Timeout == 0 {
		c.Timeout = Patience
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = childEnv(c.Env), c.Dir, 5*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.Stdin), &stdout, &stderr
	r, err := startTied(cmd)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-r.done:
	case <-time.After(c.Timeout):
		_ = cmd.Process.Kill()
		<-r.done
		err = fmt.Errorf("%s %q did not end within %s; stderr: %s", c.Path, c.Args, c.Timeout, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, err
}
