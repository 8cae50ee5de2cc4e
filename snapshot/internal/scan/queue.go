//go:build unix

package scan

import "sync"

// task is a directory to list, or some of its files to read.
type task struct {
	dir   *dir
	reads []int
}

// queue hands out the newest task first, so that the scan goes deep before it
// goes wide, and few directories are open at once.
type queue struct {
	mu    sync.Mutex
	ready sync.Cond
	tasks []task
	open  int // tasks that are waiting or running
	err   error
}

func newQueue(first task) *queue {
	q := &queue{tasks: []task{first}, open: 1}
	q.ready.L = &q.mu
	return q
}

// next waits for a task. There is none once all are done or one has failed.
func (q *queue) next() (t task, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.tasks) == 0 && q.open > 0 && q.err == nil {
		q.ready.Wait()
	}
	if q.open == 0 || q.err != nil {
		return task{}, false
	}
	last := len(q.tasks) - 1
	t, q.tasks[last], q.tasks = q.tasks[last], task{}, q.tasks[:last]
	return t, true
}

// finish ends a task, which gave rise to more.
func (q *queue) finish(more []task, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks, q.open = append(q.tasks, more...), q.open+len(more)-1
	if q.err == nil {
		q.err = err
	}
	if q.open == 0 || q.err != nil || len(more) > 1 {
		q.ready.Broadcast()
	}
}
