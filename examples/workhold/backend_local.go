package main

import (
	"context"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/unixlocal"
)

func init() { backends["local"] = &opener{session: openLocal} }

func openLocal(_ context.Context, g *globalFlags) (backend.Session, error) {
	session, err := unixlocal.Open(g.dir, g.sessionOptions()...)
	if err != nil {
		return nil, err
	}
	return session, nil
}
