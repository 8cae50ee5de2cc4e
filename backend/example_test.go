package backend_test

import (
	"fmt"

	"github.com/workhold-go/workhold/backend"
)

// A backend checks each path against its Info before it acts.
func ExampleInfo_CheckWrite() {
	info := backend.Info{Grants: []string{"/work"}, ReadOnly: []string{"/work/docs"}}
	for _, name := range []string{"/work/main.go", "/work/docs/a", "/work/lib/.Git/config", "/work2/a", "/work/../etc"} {
		fmt.Println(name+":", info.CheckWrite(name))
	}
	// Output:
	// /work/main.go: <nil>
	// /work/docs/a: read-only or part of a .git
	// /work/lib/.Git/config: read-only or part of a .git
	// /work2/a: outside the workspace and its grants
	// /work/../etc: invalid argument: not an absolute, clean path
}
