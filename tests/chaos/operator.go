package main

import (
	"fmt"
	"math/rand/v2"
)

func swap(p *pipeline, dice *rand.Rand) (string, error) {
	t := anyTransform(dice)
	now, err := p.fleet.api(dice.IntN(regulars)).Put(t.name, p.spec(t, 1+dice.IntN(1<<30)))
	return fmt.Sprintf("%s to version %d, as revision %d", t.name, now.Spec.Version, now.Revision), err
}

func rollBack(p *pipeline, dice *rand.Rand) (string, error) {
	t, api := anyTransform(dice), p.fleet.api(dice.IntN(regulars))
	before, err := api.Transform(t.name)
	if err != nil {
		return "", err
	}
	if before.Revision == 1 {
		return "", fmt.Errorf("%s has no earlier revision", t.name)
	}
	now, err := api.Rollback(t.name, before.Revision-1)
	return fmt.Sprintf("%s to revision %d, as revision %d", t.name, before.Revision-1, now.Revision), err
}

func redriveLetters(p *pipeline, dice *rand.Rand) (string, error) {
	t := lettering[dice.IntN(len(lettering))]
	ends, err := redrive(p.fleet.api(dice.IntN(regulars)), t)
	return fmt.Sprintf("%s, up to %v", t.name, ends), err
}

// mendCoordinators does what a halt for forgotten commits asks. That cures no false alarm.
func (p *pipeline) mendCoordinators() {
	for _, t := range transforms {
		now, _ := p.fleet.api(rand.IntN(regulars)).Transform(t.name)
		for _, at := range now.Status.Partitions {
			if at.Halt != nil && at.Halt.Code == "offsets-expired" {
				p.journal.printf("  (%s has halted: %s; moving the coordinators: %v)", t.name, at.Halt.Message, p.cluster.moveCoordinators())
				return
			}
		}
	}
}
