package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/workhold-go/workhold/worktree"
)

// agentEnv returns the agent's environment, and writes the git config it names.
func agentEnv(spec *Spec, base worktree.Base, layout worktree.Layout, snapshot string) ([]string, error) {
	vars := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		family, _, hasFamily := strings.Cut(name, "_")
		if name != "SSH_AUTH_SOCK" && (!hasFamily || !slices.Contains([]string{"GIT", "WORKHOLD", "XDG"}, family)) {
			vars[name] = value
		}
	}
	config := filepath.Join(layout.Home, ".gitconfig")
	maps.Copy(vars, map[string]string{
		"HOME": layout.Home, "TMPDIR": layout.Temp, "PWD": layout.Dir, "WORKHOLD_LAUNCH": snapshot,
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": config,
	})
	if layout.GitDir != "" {
		vars["WORKHOLD_GIT_DIR"], vars["WORKHOLD_GIT_COMMON_DIR"] = layout.GitDir, layout.CommonDir
	}
	maps.Copy(vars, spec.Env)
	env := make([]string, 0, len(vars))
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		env = append(env, name+"="+vars[name])
	}

	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	identity := fmt.Sprintf("[user]\n\tname = \"%s\"\n\temail = \"%s\"\n", escape(base.UserName), escape(base.UserEmail))
	// In a kept home the name is the last agent's, and may be a link to any file.
	if err := writeNew(config, []byte(identity)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return env, nil
}

func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func getenv(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// searchPath returns where execvp would look for a program from dir, in order,
// up to the first place that has it.
func searchPath(name, path, dir string) (tried []string, found bool) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		if path == "" {
			path = "/usr/local/bin:/usr/bin:/bin"
		}
		candidates = filepath.SplitList(path)
		for i, entry := range candidates {
			candidates[i] = filepath.Join(entry, name)
		}
	}
	for _, candidate := range candidates {
		candidate = anchor(dir, candidate)
		tried = append(tried, candidate)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return tried, true
		}
	}
	return tried, false
}

// lookPath returns the program that execvp would find, or "".
func lookPath(name, path, dir string) string {
	if tried, found := searchPath(name, path, dir); found {
		return tried[len(tried)-1]
	}
	return ""
}
