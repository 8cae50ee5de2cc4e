// Package incus opens workspaces in Incus instances, on one host or a cluster,
// and offers an instance's own snapshots. Nothing is installed in the instance:
// a session is package execshell over one long-lived exec of /bin/sh.
//
// Connect with [ConnectUnix], [ConnectTLS] or [ConnectHTTP], name an instance
// with [Client.Instance], and pass what [Instance.Open] returns to fileops or
// snapshot. Every type here is safe for concurrent use.
//
// A session promises what execshell does, and no more. Containers are tested;
// virtual machines are not.
package incus
