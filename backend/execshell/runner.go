package execshell

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/workhold-go/workhold/backend"
)

// UserRunner is a Runner that can choose its shell's user. [Open] uses it for
// [backend.WithUser], and then checks the ids that the shell really has.
type UserRunner interface {
	backend.Runner
	// As returns a Runner whose shells have exactly these ids. If that is not
	// possible, its Start fails.
	As(user backend.User) backend.Runner
}

// Command returns a Runner for any command line that ends in a POSIX shell
// reading its standard input, with no terminal between:
//
//	Command("docker", "exec", "-i", "box", "sh")
//	Command("kubectl", "exec", "-i", "pod", "--", "sh")
//	Command("ssh", "host", "sh")
//
// The command inherits the caller's environment and chooses the user.
func Command(name string, args ...string) backend.Runner {
	return command{name: name, args: slices.Clone(args), mayPrompt: true}
}

// Local returns a Runner for this machine's sh. As another user, which takes
// root, the shell gets nothing of the caller's environment but PATH.
func Local() UserRunner { return local{} }

type local struct{}

func (local) Start(ctx context.Context) (backend.Process, error) {
	return command{name: "sh"}.Start(ctx)
}

func (local) As(user backend.User) backend.Runner { return command{name: "sh", user: &user} }

type command struct {
	name      string
	args      []string
	user      *backend.User
	mayPrompt bool // for a password, on the caller's terminal
}

func (c command) Start(ctx context.Context) (backend.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(c.name, c.args...)} //nolint:noctx // the shell outlives ctx
	if err := c.configure(p.cmd); err != nil {
		return nil, err
	}
	// Unlike the pipes of package exec, these can be closed under a reader even
	// when a child of the shell still holds the other end.
	var stdin, stdout, stderr *os.File
	var errs [3]error
	stdin, p.stdin, errs[0] = os.Pipe()
	p.stdout, stdout, errs[1] = os.Pipe()
	p.stderr, stderr, errs[2] = os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	err := errors.Join(errs[:]...)
	if err == nil {
		p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stderr
		err = p.cmd.Start()
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, c.explain(err)
	}
	return p, nil
}

func (c command) explain(err error) error {
	if c.user != nil && errors.Is(err, os.ErrPermission) {
		return errors.Join(err, errors.New("only root can act as "+describe(*c.user)))
	}
	return err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush, and may be closed already
	}
}

type process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File

	mu     sync.Mutex
	reaped bool // so its id may be another's
}

func (p *process) Stdin() io.WriteCloser { return p.stdin }
func (p *process) Stdout() io.Reader     { return p.stdout }
func (p *process) Stderr() io.Reader     { return p.stderr }

func (p *process) Wait() error {
	err := p.cmd.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reaped = true
	closeAll(p.stdin, p.stdout, p.stderr)
	return err
}

func (p *process) Kill() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		err = kill(p.cmd)
	}
	closeAll(p.stdin, p.stdout, p.stderr)
	return err
}
