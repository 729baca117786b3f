package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// sqlite runs a script of batch/ on the events' database, in a folder. A SELECT prints a JSON array, with a row on each line.
func (r *rig) sqlite(script, folder string, flags ...string) ([]byte, error) {
	sql, err := os.ReadFile(filepath.Join("nexmark/batch", script+".sql"))
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	command := exec.Command("sqlite3", append(flags, "-batch", "-bail", "-init", os.DevNull, filepath.Join(r.dir, "events.db"))...)
	command.Dir, command.Stdin, command.Stderr = folder, bytes.NewReader(sql), &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s.sql, which needs sqlite3 3.38 or later: %w\n%s", script, err, &complaint)
	}
	return output, nil
}

// fillDatabase reads the files of lines in a folder.
func (r *rig) fillDatabase(lines string) error {
	_, err := r.sqlite("load", lines)
	return err
}

// batchRows is a query's right answer.
func (r *rig) batchRows(q query) (rows, error) {
	output, err := r.sqlite(q.name, r.dir, "-json", "-readonly")
	if err != nil {
		return nil, err
	}
	want := rows{}
	for line := range bytes.Lines(output) {
		row, err := parseRow(bytes.Trim(line, "[],\n"))
		if err != nil {
			return nil, err
		}
		want[row]++
	}
	if len(want) == 0 {
		return nil, errors.New("batch SQL gives no rows, so there is nothing to check: use more events")
	}
	return want, nil
}
