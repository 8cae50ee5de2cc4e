// Package worktree gives each agent its own checkout of a git repository, and
// brings the agent's work home to the branch workhold/NAME.
//
// The package owns the git steps and the records, and knows no sandbox. Most
// callers want [github.com/workhold-go/workhold/worktree/launch], which adds one
// and does the whole job in one call. A caller with a sandbox of its own
// supplies a [Confiner], and then calls, in this order:
//
//	Repo.Create        lock the name; make the workspace, or find the kept one
//	Workspace.Prepare  check out, confined
//	(run the agent, confined, and end all its processes)
//	Workspace.Collect  pack the work, confined; check it; import it
//	Workspace.Close    remove the workspace if all of its work is home
//
// The base repository is trusted. The workspace is not: once the agent has run,
// git runs there only through the Confiner.
//
// It needs Linux and git 2.39. Elsewhere [Open] returns errors.ErrUnsupported.
package worktree
