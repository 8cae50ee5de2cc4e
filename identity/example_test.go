//go:build unix

package identity_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/workhold-go/workhold/backend/unixlocal"
	"github.com/workhold-go/workhold/identity"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file, link := dir+"/file", dir+"/link"
	session, err := unixlocal.Open(dir)
	if err = errors.Join(err, os.WriteFile(file, nil, 0o644), os.Symlink("file", link)); err != nil {
		fmt.Println(err)
		return
	}
	defer session.Close()

	ctx := context.Background()
	fmt.Println(identity.SameFile(ctx, session, file, link))
	fmt.Println(identity.SameEntry(ctx, session, file, link))
	fmt.Println(identity.Contains(ctx, session, dir, dir+"/../elsewhere"))
	// Output:
	// true <nil>
	// false <nil>
	// false <nil>
}
