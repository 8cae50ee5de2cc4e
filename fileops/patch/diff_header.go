package patch

import (
	"cmp"
	"strconv"
	"strings"
)

const devNull = "/dev/null"

// fileHeader is what the lines above a file's hunks say.
type fileHeader struct {
	line                 int
	gitName              string // from "diff --git", if both sides are the same
	oldName, newName     string // from "---" and "+++"
	renameFrom, renameTo string
	created, deleted     bool
	mode                 ModeChange
	crlf                 bool // the header's own lines end in CRLF
}

func isGitHeader(line string) bool {
	return strings.HasPrefix(line, "diff --git ") || isCombinedHeader(line)
}

func isCombinedHeader(line string) bool {
	return strings.HasPrefix(line, "diff --cc ") || strings.HasPrefix(line, "diff --combined ")
}

func isBinaryNote(line string) bool {
	return line == "GIT binary patch" || strings.HasPrefix(line, "Binary files ") && strings.HasSuffix(line, " differ")
}

// isSubmoduleNote knows "Submodule lib 1a2b3c4..5d6e7f8:", from git diff --submodule.
func isSubmoduleNote(line string) bool {
	rest, ok := strings.CutPrefix(line, "Submodule ")
	if !ok {
		return false
	}
	before, _, ok := strings.Cut(rest, "..")
	return ok && len(before)-len(strings.TrimRight(before, "0123456789abcdef")) >= 7
}

func atNamePair(r *reader) bool {
	return strings.HasPrefix(r.text[r.pos:], "--- ") && strings.HasPrefix(r.second(), "+++ ")
}

// atIndexHeader knows the two lines that Subversion and jsdiff put above a file.
func atIndexHeader(r *reader) bool {
	return strings.HasPrefix(r.text[r.pos:], "Index: ") && strings.HasPrefix(r.second(), "====")
}

func readFileHeader(r *reader) (*fileHeader, *Error) {
	h := &fileHeader{line: r.line}
	if atIndexHeader(r) {
		r.next()
		r.next()
	}
	if first := r.peek(); isCombinedHeader(first) {
		_, name, _ := strings.Cut(first[len("diff --"):], " ")
		return nil, unsupportedCombined(r.line).in(&Section{Path: name})
	} else if strings.HasPrefix(first, "diff ") {
		_, ending := r.read()
		h.crlf = ending == "\r\n"
		if names, ok := strings.CutPrefix(first, "diff --git "); ok {
			h.gitName = sharedName(names)
		}
	}
	for {
		known, err := h.addLine(r.peek(), r.line)
		if err != nil {
			return nil, err.in(&Section{Path: cmp.Or(h.gitName, h.renameFrom)})
		}
		if !known {
			break
		}
		r.next()
	}
	if atNamePair(r) {
		oldName := r.next()[len("--- "):]
		newName, ending := r.read()
		h.oldName, h.newName = stripPrefixes(pairName(oldName), pairName(newName[len("+++ "):]))
		h.crlf = ending == "\r\n"
	} else if h.gitName == "" && h.renameFrom == "" {
		return nil, refuse(KindSyntax, r.line, "found %s where the file's name should be. Start each file with the lines `--- a/PATH` and `+++ b/PATH`.", quote(r.peek()))
	}
	return h, nil
}

// addLine takes in one of git's extended header lines, if line is one (U2).
func (h *fileHeader) addLine(line string, number int) (known bool, err *Error) {
	var value string
	is := func(prefix string) (ok bool) {
		value, ok = strings.CutPrefix(line, prefix)
		return ok
	}
	switch {
	case is("new file mode "):
		h.created = true
		h.mode, err = parseMode(value, number)
	case is("new mode "):
		h.mode, err = parseMode(value, number)
	case is("deleted file mode "):
		h.deleted = true
		_, err = parseMode(value, number)
	case is("old mode "):
		_, err = parseMode(value, number)
	case is("index "):
		// Only here does the diff of a changed symlink or submodule say what it is.
		if _, mode, _ := strings.Cut(trim(value), " "); mode == "120000" || mode == "160000" {
			_, err = parseMode(mode, number)
		}
	case is("rename from "):
		h.renameFrom = unquote(value)
	case is("rename to "):
		h.renameTo = unquote(value)
	case is("copy from "), is("copy to "):
		h.gitName = unquote(value)
		err = refuse(KindUnsupported, number, "%s: copies are not supported. Add the copy as a new file with all of its lines.", quote(line))
	case isBinaryNote(line):
		err = refuse(KindBinary, number, "%s: binary changes are not supported. Take this file out of the diff, and change it with another tool.", quote(line))
	case isSubmoduleNote(line):
		err = refuse(KindUnsupported, number, "%s: submodules are not supported. Take it out of the diff, and change it with git.", quote(line))
	case is("similarity index "), is("dissimilarity index "):
	default:
		return false, nil
	}
	return true, err
}

func parseMode(mode string, line int) (ModeChange, *Error) {
	what := "this mode is"
	switch trim(mode) {
	case "100644":
		return ModeRegular, nil
	case "100755":
		return ModeExecutable, nil
	case "120000":
		what = "symlinks are"
	case "160000":
		what = "submodules are"
	}
	return ModeKeep, refuse(KindUnsupported, line, "mode %s: %s not supported, only 100644 and 100755. Take this entry out of the diff, and change it with another tool.", quote(mode), what)
}

func unsupportedCombined(line int) *Error {
	return refuse(KindUnsupported, line, "the combined diff of a merge is not supported. Send an ordinary diff against one parent.")
}

// describe fills in what the header says of its section.
func (h *fileHeader) describe(s *Section) *Error {
	created, deleted := h.created || h.oldName == devNull, h.deleted || h.newName == devNull
	renamed := h.renameFrom != "" || h.renameTo != ""
	s.Op, s.Path, s.Mode = Update, cmp.Or(h.newName, h.gitName), h.mode
	switch {
	case renamed:
		s.Path, s.MoveTo = h.renameFrom, h.renameTo
	case created:
		s.Op = Add
	case deleted:
		s.Op, s.Path, s.Mode = Delete, cmp.Or(h.oldName, h.gitName), ModeKeep
	}
	switch {
	case created && deleted, renamed && (created || deleted):
		return refuse(KindSyntax, h.line, "the header says more than one of create, delete and rename. Give each its own header, with `%s` on at most one side.", devNull).in(s)
	case renamed && (h.renameFrom == "" || h.renameTo == ""):
		return refuse(KindSyntax, h.line, "the rename is incomplete. Give both `rename from PATH` and `rename to PATH`.").in(s)
	}
	// The pair may belong to the next file, which then must not inherit a rename,
	// a deletion or a mode.
	stated, named := h.gitName, s.Path
	if renamed {
		stated, named = h.renameTo, cmp.Or(h.newName, h.renameTo)
	}
	if (renamed || h.deleted || h.mode != ModeKeep) && stated != "" && named != stated && !strings.HasSuffix(named, "/"+stated) {
		return refuse(KindSyntax, h.line, "the git header is about %s, but the `---` and `+++` lines are about %s. Make them agree, or give the second file its own `diff --git` line.",
			quote(stated), quote(named)).in(s)
	}
	return nil
}

// pairName reads the name after "--- " or "+++ ", without its timestamp (U1).
func pairName(text string) string {
	name, _, tab := strings.Cut(strings.TrimLeft(text, " "), "\t")
	if !tab {
		name = trimRight(name) // git puts a tab after a name with a space in it
	}
	return unquote(name)
}

// unquote decodes a name that is C-quoted. Any other is returned as it is.
func unquote(name string) string {
	if len(name) < 2 || name[0] != '"' || name[len(name)-1] != '"' {
		return name
	}
	// Not strconv.Unquote: it would replace raw bytes that are not UTF-8.
	var decoded []byte
	for rest := name[1 : len(name)-1]; rest != ""; {
		if rest[0] != '\\' {
			decoded, rest = append(decoded, rest[0]), rest[1:]
			continue
		}
		value, multibyte, tail, err := strconv.UnquoteChar(rest, '"')
		if err != nil || multibyte {
			return name
		}
		decoded, rest = append(decoded, byte(value)), tail
	}
	return string(decoded)
}

func stripPrefixes(oldName, newName string) (string, string) {
	oldBare, oldOK := strings.CutPrefix(oldName, "a/")
	newBare, newOK := strings.CutPrefix(newName, "b/")
	if (oldOK || oldName == devNull) && (newOK || newName == devNull) {
		return oldBare, newBare
	}
	return oldName, newName
}

// sharedName returns the name in "a/NAME b/NAME", or "" if the sides differ.
// Names may hold spaces, but two equal ones can only meet in the middle.
func sharedName(names string) string {
	middle := len(names) / 2
	if len(names)%2 == 0 || names[middle] != ' ' {
		return ""
	}
	oldName, newName := stripPrefixes(unquote(names[:middle]), unquote(names[middle+1:]))
	if oldName != newName {
		return ""
	}
	return newName
}
