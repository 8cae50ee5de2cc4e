//go:build linux

package execshell_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"github.com/workhold-go/workhold/backend"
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

// remoteExec has the shape of most clients' exec calls, such as those of SSH
// libraries and Kubernetes: it runs a command on three streams until the command
// or the context ends.
type remoteExec func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error

// Start makes remoteExec a backend.Runner.
func (run remoteExec) Start(ctx context.Context) (backend.Process, error) {
	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	fromStderr, stderr := io.Pipe()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // the shell outlives Start's context
	s := &streams{stdin: toStdin, stdout: fromStdout, stderr: fromStderr, cancel: cancel, exit: make(chan error, 1)}
	go func() {
		err := run(ctx, stdin, stdout, stderr)
		s.exit <- errors.Join(err, stdin.Close(), stdout.Close(), stderr.Close())
	}()
	return s, nil
}

type streams struct {
	stdin          io.WriteCloser
	stdout, stderr io.ReadCloser
	cancel         context.CancelFunc
	exit           chan error
}

func (s *streams) Stdin() io.WriteCloser { return s.stdin }
func (s *streams) Stdout() io.Reader     { return s.stdout }
func (s *streams) Stderr() io.Reader     { return s.stderr }

func (s *streams) Wait() error {
	defer s.cancel()
	return <-s.exit
}

func (s *streams) Kill() error {
	s.cancel()
	return errors.Join(s.stdin.Close(), s.stdout.Close(), s.stderr.Close())
}

// runShell stands for a client's call that runs sh somewhere else.
func runShell(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(ctx, "sh")
	cmd.Stdout, cmd.Stderr = stdout, stderr
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() { // it must return when the shell ends, even if stdin has not
		_, _ = io.Copy(pipe, stdin)
		pipe.Close()
	}()
	return cmd.Run()
}

// A new way to reach a shell needs only a Runner.
func Example_customRunner() {
	ctx := context.Background()
	session, err := execshell.Open(ctx, remoteExec(runShell), "/")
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
