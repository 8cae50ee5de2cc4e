package launch_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/workhold-go/workhold/internal/quote"
	"github.com/workhold-go/workhold/worktree/internal/repotest"
	"github.com/workhold-go/workhold/worktree/launch"
)

// BenchmarkLaunch times a whole launch of true, syncs included, on a repository
// of Go's source tree. In turn with it, it times git worktree add plus git
// worktree remove; x-git is the ratio.
func BenchmarkLaunch(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	base := repotest.New(b)
	base.Sh(`cp -R ` + quote.Shell(strings.TrimSpace(string(goroot))) + `/src/. . && chmod -R u+w .
		git -c core.looseCompression=0 add -f . && git commit -qm go && git repack -adFq --window=0 && sync`)
	for _, sandbox := range []launch.Sandbox{launch.Landlock, launch.Bubblewrap} {
		b.Run(string(sandbox), func(b *testing.B) {
			spec := launch.Spec{Repo: base.Dir, StateDir: base.State, Name: "bench", Sandbox: sandbox, Command: []string{"true"}}
			var peer time.Duration
			for b.Loop() {
				if result, err := launch.Run(b.Context(), spec); err != nil || result.Kept {
					b.Fatalf("%+v, %v", result, err)
				}
				b.StopTimer()
				start := time.Now()
				base.Sh("git worktree add -q --detach ../peer && git worktree remove ../peer")
				peer += time.Since(start)
				b.StartTimer()
			}
			b.ReportMetric(float64(peer.Nanoseconds())/float64(b.N), "git-ns/op")
			b.ReportMetric(float64(b.Elapsed())/float64(peer), "x-git")
		})
	}
}
