package harness

import (
	"errors"
	"fmt"
	"strings"
)

// Owners returns the ids of the hosts that a running transform's work is shared among. It asks the
// group, since the status of a routed transform names only its router's host.
func (c *Client) Owners(t Transform) (map[string]bool, error) {
	ctx, cancel := patient()
	defer cancel()
	groups, err := c.Admin.DescribeGroups(ctx, t.Status.Group)
	group := groups[t.Status.Group]
	if err = errors.Join(err, group.Err); err != nil {
		return nil, err
	}
	if t.Status.State != "running" || group.State != "Stable" {
		return nil, fmt.Errorf("%s is %s, and its group is %s", t.Name, t.Status.State, group.State)
	}
	owners := map[string]bool{}
	for _, member := range group.Members {
		assigned, isConsumer := member.Assigned.AsConsumer()
		if isConsumer && len(assigned.Topics) > 0 && member.InstanceID != nil {
			host, _, _ := strings.Cut(*member.InstanceID, ".")
			owners[host] = true
		}
	}
	return owners, nil
}
