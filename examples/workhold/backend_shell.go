package main

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/execshell"
)

func init() { backends["shell"] = &opener{session: openShell} }

func openShell(ctx context.Context, g *globalFlags) (backend.Session, error) {
	words, err := splitWords(g.via)
	if err != nil {
		return nil, usageErrorf("--via: %v", err)
	}
	var runner backend.Runner = execshell.Local()
	local := slices.Equal(words, []string{"sh"})
	if !local {
		runner = execshell.Command(words[0], words[1:]...)
	}
	session, err := execshell.Open(ctx, runner, g.dir, g.sessionOptions()...)
	if err != nil {
		return nil, err
	}
	// Over there, "." is wherever the shell happens to start, such as a home
	// directory, and nobody meant to change that.
	if !local && !path.IsAbs(g.dir) && !sameDirectory(g.dir, session.Info()) {
		return nil, errors.Join(usageErrorf("with --via, -C must give the workspace's absolute path as that shell sees it"), session.Close())
	}
	return session, nil
}

// sameDirectory reports whether the session's root is this machine's dir.
func sameDirectory(dir string, info backend.Info) bool {
	here, hereErr := os.Stat(dir)
	there, thereErr := os.Stat(info.Root)
	return hereErr == nil && thereErr == nil && os.SameFile(here, there) && slices.Contains(info.HostDirs, info.Root)
}

// splitWords splits a command line by the quoting rules of a POSIX shell, and
// expands nothing. The shlex packages differ from a shell on backslashes.
func splitWords(line string) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(line) && (quote == 0 || strings.IndexByte("$`\"\\\n", line[i+1]) >= 0):
			if i++; line[i] != '\n' {
				word, inWord = append(word, line[i]), true
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, inWord = c, true
		case strings.IndexByte("|&;<>()", c) >= 0:
			return nil, errors.New("it is one command, not a script: quote the " + string(c) + ", or use sh -c '...'")
		case c != ' ' && c != '\t' && c != '\n':
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
	}
	if inWord {
		words = append(words, string(word))
	}
	switch {
	case quote != 0:
		return nil, errors.New("a " + string(quote) + " is not closed")
	case len(words) == 0:
		return nil, errors.New("it names no command")
	}
	return words, nil
}
