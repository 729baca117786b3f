package main

import (
	"fmt"
	"log"
	"path/filepath"

	"ichido/tests/harness"
)

// startIchido starts a host on an empty disk, and deploys a query's stages. Start-up is over once
// the modules are compiled, so the deploys are charged.
func (r *rig) startIchido(j *job, q query) error {
	host, err := harness.StartHost(harness.HostOptions{
		Dir: filepath.Join(r.dir, j.name), DataDir: r.stateDir(j.name), Brokers: r.broker.Addr, Cluster: j.name,
	})
	if err != nil {
		return err
	}
	j.process = host.Process
	j.trouble = func() string {
		status, err := host.API.Do("GET", "/v1/transforms", nil)
		if err != nil {
			return host.LogTail(20)
		}
		return string(status.Body)
	}
	specs, err := r.prepareStages(host, j.name, q)
	if err != nil {
		return err
	}
	log.Printf("%s in ichido: process %d, at %s", q.name, host.Pid(), host.URL)
	if j.began, err = r.usage(host.Process); err != nil {
		return err
	}
	for i, spec := range specs {
		if _, err := host.API.Put(fmt.Sprint("stage", i+1), spec); err != nil {
			return err
		}
	}
	return nil
}

// prepareStages uploads a query's modules, and chains its stages from its inputs to the output.
func (r *rig) prepareStages(host *harness.Host, output string, q query) (specs []harness.Spec, err error) {
	inputs := q.inputs
	for i, spec := range q.stages {
		wasm, err := harness.Guest(spec.Module)
		if err != nil {
			return nil, err
		}
		if _, err := host.API.Upload(spec.Module, wasm); err != nil {
			return nil, err
		}
		spec.Inputs, spec.Outputs = inputs, []string{output}
		if i < len(q.stages)-1 {
			spec.Outputs = []string{fmt.Sprint(output, "-stage", i+1)}
			if err := r.kafka.CreateTopic(spec.Outputs[0], partitions); err != nil {
				return nil, err
			}
		}
		specs, inputs = append(specs, spec), spec.Outputs
	}
	return specs, nil
}
