package incus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/workhold-go/workhold/backend"
)

// Status codes of operations and instances.
const (
	statusRunning = 103
	statusFrozen  = 110
	statusReady   = 113 // running, and its workload has said so
	statusSuccess = 200 // this and higher ones are final
)

// operation is work that the daemon does in the background.
type operation struct {
	ID       string `json:"id"`
	Status   int    `json:"status_code"`
	Err      string `json:"err"`
	Metadata struct {
		Secrets map[string]string `json:"fds"`
		Return  *int              `json:"return"`
	} `json:"metadata"`
}

func (op *operation) path() string { return "/1.0/operations/" + url.PathEscape(op.ID) }

// err tells how a finished operation ended.
func (op *operation) err() error {
	if op.Status == statusSuccess {
		return nil
	}
	return &refusal{op.Status, op.Err}
}

func (c *Client) begin(ctx context.Context, method, path string, body any) (*operation, error) {
	op := &operation{}
	if err := c.request(ctx, method, c.url(path, nil), body, asyncReply, op); err != nil {
		return nil, err
	}
	if op.ID == "" {
		return nil, errMalformed
	}
	return op, nil
}

// wait returns the operation once it has ended, well or badly. The daemon
// forgets it five seconds later, so wait must be called at once.
func (c *Client) wait(ctx context.Context, op *operation) (*operation, error) {
	patience := 20 * time.Second // short enough for a proxy's idle timeout
	if c.http.Timeout > 0 {
		patience = max(time.Second, min(patience, c.http.Timeout/2))
	}
	query := url.Values{"timeout": {strconv.Itoa(int(patience.Seconds()))}}
	for {
		now := &operation{}
		err := c.get(ctx, op.path()+"/wait", query, now)
		if _, refused := errors.AsType[*refusal](err); refused {
			// The operation's failure and the wait's own timeout look alike.
			err = c.get(ctx, op.path(), nil, now)
		}
		if err != nil || now.Status >= statusSuccess {
			return now, err
		}
		// A daemon that is shutting down ends every wait at once.
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// change runs an operation to its end. Unless the error is ErrUnknownOutcome,
// begun tells whether the daemon set to work.
func (c *Client) change(ctx context.Context, method, path string, body any) (begun bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	op, err := c.begin(ctx, method, path, body)
	if refusedOutright(err) {
		return false, err
	}
	if err == nil {
		op, err = c.wait(ctx, op)
	}
	if err != nil {
		return true, fmt.Errorf("%w: %w", backend.ErrUnknownOutcome, err)
	}
	return true, op.err()
}

// refusedOutright leaves out a 5xx, which is also what a cluster member answers
// when it forwarded the request and lost the reply.
func refusedOutright(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && r.code < http.StatusInternalServerError || errors.Is(err, errNotSent) || errors.Is(err, ErrServerCertificate)
}

// pause comes between two tries.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(100 * time.Millisecond):
		return nil
	}
}
