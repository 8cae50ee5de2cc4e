package incus

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/workhold-go/workhold/internal/quote"
)

// Why a daemon or an instance cannot be used, for errors.Is. None of them is
// fs.ErrNotExist or fs.ErrPermission, which would read as an answer about a file
// or a snapshot.
var (
	// ErrUnreachable means that no connection could be made, or that it broke.
	ErrUnreachable = errors.New("cannot reach the Incus daemon")
	// ErrServerCertificate means that the server is not the one that was pinned, or
	// that a caller's HTTP client cannot verify its certificate.
	ErrServerCertificate = errors.New("the Incus server's certificate is refused")
	// ErrUntrusted means that the server does not accept the client.
	ErrUntrusted = errors.New("the Incus server does not trust this client")
	// ErrNoInstance means that the instance, or its project, does not exist.
	ErrNoInstance = errors.New("no such instance")
	// ErrNotRunning means that the instance is stopped or frozen.
	ErrNotRunning = errors.New("the instance is not running")
)

// refusal is the daemon's own answer that a request or an operation failed.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string { return "Incus says: " + printable(r.message) }

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

func notAbsolute(dir string) error {
	return fmt.Errorf("%w: %q is not an absolute path in the instance", fs.ErrInvalid, dir)
}

// printable makes text from the daemon fit for a message.
func printable(text string) string {
	const limit = 1000
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return quote.Text(text)
}
