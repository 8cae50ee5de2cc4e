//go:build linux || darwin

package backendtest_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/unixlocal"
)

// audited is a backend of one's own: here, another with a log of its changes.
type audited struct {
	backend.Session
	record func(op backend.Op)
}

func (s audited) Apply(ctx context.Context, ops ...backend.Op) (int, error) {
	done, err := s.Session.Apply(ctx, ops...)
	for _, op := range ops[:done] {
		s.record(op)
	}
	return done, err
}

func openAudited(dir string, record func(backend.Op), opts ...backend.Option) (backend.Session, error) {
	session, err := unixlocal.Open(dir, opts...)
	if err != nil {
		return nil, err
	}
	return audited{session, record}, nil
}

// This test is all that it takes to check the backend below against the contract:
//
//	func TestAudited(t *testing.T) {
//		backendtest.Run(t, func(_ *testing.T, dir string, opts ...backend.Option) (backend.Session, error) {
//			return openAudited(dir, func(backend.Op) {}, opts...)
//		})
//	}
func Example() {
	dir, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	session, err := openAudited(dir, func(op backend.Op) { fmt.Println("made a directory with", op.Perm) })
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	mkdir := backend.Op{Kind: backend.OpMkdir, Path: session.Info().Root + "/src", Perm: 0o755}
	done, _ := session.Apply(context.Background(), mkdir, mkdir)
	fmt.Println(done, "of 2 done")
	// Output:
	// made a directory with -rwxr-xr-x
	// 1 of 2 done
}
