package worktree_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/workhold-go/workhold/worktree"
)

// bubblewrap is a small Confiner: it runs each command under bwrap.
type bubblewrap struct{}

func (bubblewrap) Confine(_ context.Context, w *worktree.Workspace, steps func(worktree.RunFunc) error) error {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return err
	}
	args := []string{bwrap, "--unshare-all", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"}
	gitPrefix := filepath.Dir(filepath.Dir(w.Repo().Base().Git))
	for _, dir := range append([]string{"/usr", "/bin", "/lib", "/lib64", gitPrefix}, w.Layout().Read...) {
		args = append(args, "--ro-bind-try", dir, dir)
	}
	for _, dir := range w.Layout().Write {
		args = append(args, "--bind", dir, dir)
	}
	return steps(func(cmd *exec.Cmd) error {
		cmd.Path, cmd.Args = bwrap, slices.Concat(args, cmd.Args)
		return cmd.Run()
	})
}

// trusting confines nothing. It is right only where no agent but the program
// itself writes to the workspace.
type trusting struct{}

func (trusting) Confine(_ context.Context, _ *worktree.Workspace, steps func(worktree.RunFunc) error) error {
	return steps((*exec.Cmd).Run)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The whole life of a workspace. For a real agent, use a Confiner such as
// bubblewrap in this file, or package launch.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	setup := exec.Command("sh", "-c", "git init repo && git -C repo -c user.name=A -c user.email=a@localhost commit --allow-empty -m Start")
	setup.Dir = dir
	check(setup.Run())

	repo, err := worktree.Open(ctx, filepath.Join(dir, "repo"), worktree.WithStateDir(filepath.Join(dir, "state")))
	check(err)
	workspace, err := repo.Create(ctx, "notes")
	check(err)
	check(workspace.Prepare(ctx, trusting{}))

	check(os.WriteFile(filepath.Join(workspace.Layout().Dir, "NOTES"), []byte("hello\n"), 0o666))

	check(workspace.Collect(ctx, trusting{}))
	report, err := workspace.Close(ctx)
	check(err)
	notes, err := exec.Command("git", "-C", repo.Base().Dir, "show", report.Branch+":NOTES").Output()
	check(err)
	fmt.Printf("%s, kept %v: %s", report.Branch, report.Kept, notes)
	// Output: workhold/notes, kept false: hello
}
