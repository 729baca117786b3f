package blackbox

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ichido/tests/harness"
)

func waitUntil(t *testing.T, what string, check func() error) {
	t.Helper()
	noError(t, harness.Wait(harness.Patience, what, check))
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// wantList is wantEqual for lists that may be long: it shows where they first differ.
func wantList(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%s: got %d, want %d; from index %d, got %.200q, want %.200q",
				what, len(got), len(want), i, got[i:min(i+5, len(got))], want[i:min(i+5, len(want))])
		}
	}
}

func wantInAnyOrder(t *testing.T, what string, got, want []string) {
	t.Helper()
	wantList(t, what+", sorted", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func wantContains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%s lacks %q: %.4000s", what, part, text)
		}
	}
}

func wantMatch(t *testing.T, what, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%s does not match %q: %.4000s", what, pattern, text)
	}
}

// wantProblem requires a refusal whose detail has all the given parts.
func wantProblem(t *testing.T, err error, status int, code string, parts ...string) *harness.Problem {
	t.Helper()
	var problem *harness.Problem
	if !errors.As(err, &problem) || problem == nil || problem.Status != status || problem.Code != code {
		t.Fatalf("got %v, want %d %s", err, status, code)
	}
	wantContains(t, "the detail", problem.Detail, parts...)
	return problem
}

func mustSucceed(t *testing.T, command harness.Command) harness.Result {
	t.Helper()
	command.Timeout = 10 * time.Minute
	result, err := command.Run()
	noError(t, err)
	if result.Exit != 0 {
		t.Fatalf("%s %q: exit status %d\n%s%s", command.Path, command.Args, result.Exit, result.Stdout, result.Stderr)
	}
	return result
}
