package launch_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/workhold-go/workhold/worktree/launch"
)

// The program's main must call launch.Init first.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	setup := exec.Command("sh", "-c", "git init repo && git -C repo -c user.name=A -c user.email=a@localhost commit --allow-empty -m Start")
	setup.Dir = dir
	if err := setup.Run(); err != nil {
		log.Fatal(err)
	}

	result, err := launch.Run(context.Background(), launch.Spec{
		Repo:      filepath.Join(dir, "repo"),
		Name:      "notes",
		Command:   []string{"sh", "-c", "echo hello > NOTES && git add NOTES && git commit -qm 'Add notes' && git log --format=%s"},
		NoNetwork: true,
		StateDir:  filepath.Join(dir, "state"),
		Stdout:    os.Stdout,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Branch)
	// Output:
	// Add notes
	// Start
	// 0 workhold/notes
}
