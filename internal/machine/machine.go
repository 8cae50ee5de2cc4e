// Package machine names a workspace's location, in one way for every backend.
package machine

import (
	"os"
	"strings"
)

// IDFile holds a Linux machine's id. It may be missing or empty.
const IDFile = "/etc/machine-id"

// Location joins the content of IDFile, the host name and the resolved root.
// It takes both of the first two because containers of one image share an id.
func Location(id, hostname, root string) string {
	return strings.TrimSpace(id) + "@" + strings.TrimSpace(hostname) + ":" + root
}

// Here returns the location of root on this machine.
func Here(root string) (string, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return "", err
	}
	id, _ := os.ReadFile(IDFile) // a shell that cannot read it reports no id either
	return Location(string(id), hostname, root), nil
}
