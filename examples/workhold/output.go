package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/term"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/fileops"
	"github.com/workhold-go/workhold/internal/quote"
)

const (
	exitDone       = 0
	exitRefused    = 1
	exitUsage      = 2
	exitIncomplete = 3
)

// outcome is what a verb has to say. Only finish writes to standard output, so
// --json gives exactly one value.
type outcome struct {
	result any
	text   string
	// exact keeps control characters in text, unless it goes to a terminal.
	exact bool
	// readOnly tells that the verb changes nothing.
	readOnly bool
}

// report sets the verb's output: result for --json, and otherwise text, whose
// paths and labels the verb has passed through quote.Text. The verb may still fail.
func (a *app) report(result any, text string) {
	a.outcome.result, a.outcome.text = result, text
}

// notef prints a line on standard error.
func (*app) notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, quote.Lines(strings.TrimRight(fmt.Sprintf(format, args...), "\n")))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// exitError sets the exit status. Without an err it prints no message.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Unwrap() error { return e.err }

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, backend.ErrIncomplete), errors.Is(err, backend.ErrUnknownOutcome):
		return exitIncomplete
	case errors.As(err, new(usageError)):
		return exitUsage
	}
	return exitRefused
}

// errorKind names a failure for scripts. Every verb uses the words of fileops.
func errorKind(err error) fileops.Kind {
	if errors.As(err, new(usageError)) {
		return "usage"
	}
	if refusal, ok := errors.AsType[*fileops.Error](err); ok && exitCode(err) == exitRefused {
		return refusal.Problems[0].Kind
	}
	for _, known := range []struct {
		err  error
		kind fileops.Kind
	}{
		{backend.ErrUnknownOutcome, fileops.KindIncomplete},
		{backend.ErrIncomplete, fileops.KindIncomplete},
		{backend.ErrStatePlacement, fileops.KindState},
		{backend.ErrNewerFormat, fileops.KindState},
		{backend.ErrDamaged, fileops.KindState},
		{backend.ErrNoSpace, fileops.KindNoSpace},
		{context.Canceled, fileops.KindCanceled},
		{backend.ErrChanged, fileops.KindStale},
		{fs.ErrPermission, fileops.KindPermission},
		{fs.ErrNotExist, fileops.KindNotFound},
		{fs.ErrExist, fileops.KindExists},
		{errors.ErrUnsupported, fileops.KindUnsupported},
	} {
		if errors.Is(err, known.err) {
			return known.kind
		}
	}
	return fileops.KindFailed
}

// reply is the value that --json prints.
type reply struct {
	Status   string            `json:"status"` // as in the Responses API: completed or failed
	Exit     int               `json:"exit"`
	Kind     fileops.Kind      `json:"kind,omitempty"`
	Message  string            `json:"message"`
	Problems []fileops.Problem `json:"problems,omitempty"`
	Result   any               `json:"result,omitempty"`
}

// finish prints the outcome, and returns the exit status.
func (a *app) finish(err error) int {
	code, text := exitCode(err), a.outcome.text
	if err != nil && err.Error() != "" {
		a.notef("workhold: %v", err)
	}
	var printErr error
	switch {
	case a.flags.json:
		text, printErr = a.replyJSON(err)
	case !a.outcome.exact || isTerminal(os.Stdout):
		text = quote.Lines(text)
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
	}
	if printErr == nil && text != "" {
		_, printErr = os.Stdout.WriteString(text)
	}
	switch {
	case printErr == nil:
		return code
	case code != exitDone || a.outcome.readOnly:
		a.notef("workhold: cannot print the result: %v", printErr)
		return max(code, exitRefused)
	}
	// Status 1 would say that the workspace is as it was.
	a.notef("workhold: the work is done, but its result cannot be printed: %v\n%s", printErr, a.outcome.text)
	return exitIncomplete
}

func (a *app) replyJSON(err error) (string, error) {
	r := reply{Status: "completed", Exit: exitCode(err), Result: a.outcome.result}
	if !a.outcome.exact {
		r.Message = a.outcome.text
	}
	if r.Exit != exitDone {
		r.Status, r.Kind, r.Message = "failed", errorKind(err), err.Error()
	}
	if refusal, ok := errors.AsType[*fileops.Error](err); ok {
		r.Problems = refusal.Problems
	}
	var plain, escaped strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return "", err
	}
	// The encoder leaves DEL, C1 controls and direction overrides raw.
	for _, char := range plain.String() {
		if strconv.IsPrint(char) || char == '\n' {
			escaped.WriteRune(char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String(), nil
}
