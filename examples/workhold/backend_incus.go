package main

import (
	"context"
	"path"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/incus"
)

func init() {
	backends["incus"] = &opener{session: openIncus, native: openIncusSnapshots}
}

func openIncus(ctx context.Context, g *globalFlags) (backend.Session, error) {
	if !path.IsAbs(g.dir) {
		return nil, usageErrorf("--backend incus needs -C with an absolute path in the instance")
	}
	instance, err := findInstance(ctx, g)
	if err != nil {
		return nil, err
	}
	return instance.Open(ctx, g.dir, g.sessionOptions()...)
}

// openIncusSnapshots needs no -C: without one, the workspace is the root disk.
func openIncusSnapshots(ctx context.Context, g *globalFlags) (backend.Snapshotter, error) {
	instance, err := findInstance(ctx, g)
	if err != nil {
		return nil, err
	}
	if !path.IsAbs(g.dir) {
		return instance.Snapshotter("/", g.grants...), nil
	}
	return instance.Snapshotter(g.dir, g.grants...), nil
}

// findInstance leaves its client open: the process ends with the verb.
func findInstance(ctx context.Context, g *globalFlags) (*incus.Instance, error) {
	remoteName, name, hasRemote := strings.Cut(g.instance, ":")
	if !hasRemote {
		remoteName, name = "", g.instance
	}
	// An empty remote is most often a script's unset variable.
	if name == "" || hasRemote && remoteName == "" {
		return nil, usageErrorf("--instance must be NAME or REMOTE:NAME, not %q", g.instance)
	}
	remote, err := findIncusRemote(remoteName)
	if err != nil {
		return nil, err
	}
	client, err := remote.connect(ctx, g.project)
	if err != nil {
		return nil, err
	}
	return client.Instance(name), nil
}
