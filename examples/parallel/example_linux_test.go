package main

import (
	"context"
	"log"
	"testing"

	"github.com/workhold-go/workhold/worktree/launch"
)

func TestMain(m *testing.M) {
	launch.Init()
	m.Run()
}

func Example() {
	if err := demonstrate(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// workhold/tidy (exit status 0)
	//     Explain the build
	//     +++ b/README
	//     +Run make.
	// workhold/crashes (exit status 137)
	//     Save uncommitted work
	//     +++ b/DRAFT
	//     +half an idea
	// workhold/nosy (exit status 0)
	//     Look for secrets
	//     +++ b/FOUND
	//     +access denied
}
