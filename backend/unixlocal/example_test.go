//go:build linux || darwin

package unixlocal_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/unixlocal"
)

// Most programs only open a session and hand it to fileops or snapshot.
func ExampleOpen() {
	dir, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	session, err := unixlocal.Open(dir, backend.WithReadOnly("vendor"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer session.Close()

	for _, name := range []string{"src", "vendor", ".git", "../beside"} {
		mkdir := backend.Op{Kind: backend.OpMkdir, Path: path.Join(session.Info().Root, name), Perm: 0o777}
		_, err := session.Apply(context.Background(), mkdir)
		fmt.Printf("%s: %v\n", name, errors.Unwrap(err))
	}
	// Output:
	// src: <nil>
	// vendor: read-only or part of a .git
	// .git: read-only or part of a .git
	// ../beside: outside the workspace and its grants
}

// Each operation says what must be at its path, so nothing is lost unseen.
func ExampleSession_Apply() {
	dir, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	session, err := unixlocal.Open(dir)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer session.Close()

	root := session.Info().Root
	staged, notes := root+"/.staged", root+"/notes.txt"
	content := &backend.Content{Size: 6, Open: func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("hello\n")), nil
	}}
	done, err := session.Apply(context.Background(),
		backend.Op{Kind: backend.OpCreate, Path: staged, Content: content, Perm: 0o666},
		backend.Op{Kind: backend.OpSync, Path: staged},
		backend.Op{Kind: backend.OpRename, Path: staged, To: notes, Expect: backend.Expect{Kind: backend.File}},
		backend.Op{Kind: backend.OpRemove, Path: notes, Expect: backend.Expect{
			Kind: backend.File, Hash: sha256.Sum256([]byte("other bytes\n")),
		}},
	)
	fmt.Println(done, errors.Is(err, backend.ErrChanged))
	// Output: 3 true
}
