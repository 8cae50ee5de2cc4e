//go:build linux

package execshell_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"github.com/workhold-go/workhold/backend/execshell"
	"github.com/workhold-go/workhold/fileops"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	state, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)
	defer os.RemoveAll(state)

	// For a container: execshell.Command("docker", "exec", "-i", "box", "sh").
	session, err := execshell.Open(ctx, execshell.Command("sh"), dir)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	editor, err := fileops.New(session, fileops.WithStateDir(state))
	if err != nil {
		log.Fatal(err)
	}
	result, err := editor.Apply(ctx, "*** Begin Patch\n*** Add File: it's $(not) a command\n+hello\n*** End Patch\n")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result)
	// Output:
	// Success. Updated the following files:
	// A it's $(not) a command
}

// A new way to reach a shell needs only a function that runs one.
func ExampleRunnerFunc() {
	runner := execshell.RunnerFunc(func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
		cmd := exec.CommandContext(ctx, "sh") // or a client's call that runs sh somewhere else
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		return cmd.Run()
	})
	ctx := context.Background()
	session, err := execshell.Open(ctx, runner, "/")
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	entries, err := session.Identify(ctx, "/dev", "/dev/null")
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range entries {
		fmt.Println(entry.Name, "is a", entry.Kind)
	}
	// Output:
	// dev is a directory
	// null is a special file
}
