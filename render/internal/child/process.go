package child

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/render/internal/tree"
	"hawser.dev/hawser/render/internal/wire"
)

// A Process is a child, as its parent sees it. It serves one goroutine at a time.
type Process struct {
	cmd       *exec.Cmd
	in        *gob.Encoder
	out       *gob.Decoder
	allowance io.LimitedReader // of the child's next message
	stderr    head
	stopped   bool
}

// Start starts a child.
func Start() (*Process, error) {
	p := &Process{}
	if err := p.start(); err != nil {
		return nil, reason.RenderCrashed.Errorf("start a render process: %w", err)
	}
	return p, nil
}

func (p *Process) start() error {
	program, err := executable()
	if err != nil {
		return err
	}
	p.cmd = &exec.Cmd{Path: program, Args: []string{os.Args[0], Flag}, Env: []string{}, Dir: "/", Stderr: &p.stderr}
	in, err := p.cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	pending := bufio.NewWriterSize(in, pipeSize)
	p.allowance.R = bufio.NewReaderSize(turn{pending, out}, pipeSize)
	p.in, p.out = gob.NewEncoder(pending), gob.NewDecoder(&p.allowance)
	return p.cmd.Start()
}

// A turn sends what is pending only when it has to wait for the child, so a batch of questions gets one write.
type turn struct {
	pending *bufio.Writer
	out     io.Reader
}

func (t turn) Read(data []byte) (int, error) {
	if err := t.pending.Flush(); err != nil {
		return 0, err
	}
	return t.out.Read(data)
}

// executable prefers the running image, which an upgrade on disk does not replace.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil {
		return self, nil
	}
	return os.Executable()
}

// Stop kills the child and waits for it.
func (p *Process) Stop() {
	if !p.stopped {
		p.stopped = true
		p.kill()
		_ = p.cmd.Wait() // the status is in ProcessState
	}
}

func (p *Process) kill() { _ = p.cmd.Process.Kill() }

// Stopped reports whether the child can take no more jobs.
func (p *Process) Stopped() bool { return p.stopped }

// A Result is what a child sent for a job.
type Result struct {
	Objects []wire.Object
	// Notes take NotesSize, which is at most wire.MaxNotes.
	Notes     wire.Notes
	NotesSize int
	Outcome   *wire.Outcome // nil if the child ended early, or was cut off
}

// Outside answers a child's requests.
type Outside func(context.Context, wire.Request) ([]byte, error)

// Run runs job to its end marker. It stops a child that is unfit for another job.
func (p *Process) Run(ctx context.Context, job wire.Job, files *tree.Reader, outside Outside) (*Result, error) {
	spare := context.AfterFunc(ctx, p.kill)
	c := &conversation{Result: Result{Notes: wire.Notes{}}, process: p, job: job, files: files, outside: outside}
	c.run(ctx)
	if spared := spare(); !spared || c.Outcome == nil || c.Outcome.Tainted {
		p.Stop()
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case c.err != nil:
		return nil, c.err
	case c.Outcome == nil:
		return nil, p.crash(job)
	}
	return &c.Result, c.Outcome.Failure.Err()
}

// A conversation is the parent's side of one job. It relies on the child for no limit.
type conversation struct {
	Result
	process *Process
	job     wire.Job
	files   *tree.Reader
	outside Outside
	tally   wire.Tally
	// err is the first failed read or passed limit, whatever the child made of that.
	err error
}

func (c *conversation) run(ctx context.Context) {
	for more := c.process.in.Encode(wire.ToChild{Job: &c.job}) == nil; more; {
		switch message := c.receive(); {
		case message.Question != nil:
			more = c.answer(ctx, *message.Question)
		case message.Note != nil:
			c.keep(*message.Note)
		case message.Object != nil:
			c.Objects = append(c.Objects, *message.Object)
			c.err = cmp.Or(c.err, c.tally.Add(*message.Object, c.job.Limits))
			more = c.err == nil
		default:
			c.Outcome, more = message.Outcome, false
		}
	}
}

func (c *conversation) keep(note wire.Note) {
	if note.Data == nil {
		note.Data = c.job.Notes[note.Key]
	}
	if size := c.NotesSize + wire.NoteSize(note.Key, note.Data); size <= wire.MaxNotes {
		c.Notes[note.Key], c.NotesSize = note.Data, size
	}
}

// receive returns an empty message if the child has ended or sends too much.
func (c *conversation) receive() (message wire.ToParent) {
	const envelope = 1 << 20
	c.process.allowance.N = c.job.Limits.ResultSize - c.tally.Bytes + envelope
	if c.process.out.Decode(&message) == nil {
		return message
	}
	if c.process.allowance.N <= 0 {
		c.err = cmp.Or(c.err, c.job.Limits.ResultTooLarge(path.Clean(c.job.Path)))
	}
	return wire.ToParent{}
}

func (c *conversation) answer(ctx context.Context, q wire.Question) (alive bool) {
	var answer wire.Answer
	var err error
	if q.Request != nil {
		answer.Data, err = c.outside(ctx, *q.Request)
	} else {
		answer, err = c.files.Answer(q)
	}
	if reason.Of(err) == reason.OutsideRepository { // a template may have made the path of a value
		err = redact.Error(err, redact.Leaves(c.job.Values))
	}
	if answer.Failure = wire.FailureOf(err); !q.Tentative {
		c.err = cmp.Or(c.err, err)
	}
	return c.process.in.Encode(wire.ToChild{Answer: &answer}) == nil
}

var (
	fatalError = regexp.MustCompile(`fatal error: .*`)
	// refusedMemory matches the Go runtime's last words when the kernel denies it memory.
	refusedMemory = regexp.MustCompile(`fatal error: .*(out of memory|cannot allocate memory)`)
)

func (p *Process) crash(job wire.Job) error {
	dir, cause := path.Clean(job.Path), p.cmd.ProcessState.String()
	if p.cmd.ProcessState.ExitCode() == exitOutOfMemory || refusedMemory.Match(p.stderr) {
		return reason.RenderOutOfMemory.Errorf("render %s: it passes the memory limit of %s; look for a runaway template, split the App, or raise --render-memory", dir, wire.Size(job.Limits.Memory))
	}
	if line := fatalError.Find(p.stderr); line != nil {
		cause = fmt.Sprintf("%s, %s", cause, line)
	}
	return reason.RenderCrashed.Errorf("render %s: the render process ended without a result (%s)", dir, cause)
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	const size = 4096
	*h = append(*h, data[:min(len(data), size-len(*h))]...)
	return len(data), nil
}
