package testscripts

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	faultCalls = flag.Int("fault.calls", 400, "how many calls TestFaults makes")
	faultSeed  = flag.Uint64("fault.seed", 1, "the seed from which TestFaults draws its faults")
)

// fault is what befalls a call, and whatever else is in flight then.
type fault int

const (
	noFault fault = iota
	crashAfterEffect
	timeOut
	interruptClient
	killClient
	killServer
	killDaemon
	stopSession
	leaveChild
	faultKinds
)

// trial is one call with an id of its own.
type trial struct {
	id     string
	server wiring
	work   time.Duration // how long the tool takes after its effect
	fault  fault
	delay  time.Duration // from the call's start to its fault
	outcome
}

// TestFaults makes many calls at once while servers, clients and the daemon are
// killed, and holds each exit code against what the servers say they did. The
// seed fixes the faults, though not how they interleave.
func TestFaults(t *testing.T) {
	const clients = 8
	rig := newFaultRig(t)
	trials := planTrials(*faultCalls, *faultSeed)
	var group errgroup.Group
	group.SetLimit(clients)
	for _, trial := range trials {
		group.Go(func() error { return rig.run(trial) })
	}
	check(t, group.Wait())

	// Every server can still be used. This also starts the daemon that ends
	// what the last one left, before the sandbox looks for processes.
	for _, w := range wirings {
		rig.ok("stop", w.name)
		rig.ok("call", w.name, "echo")
	}
	rig.ok("daemon", "stop")
	judgeTrials(t, trials, rig.effects())
}

func planTrials(n int, seed uint64) []*trial {
	random := rand.New(rand.NewPCG(seed, 0))
	milliseconds := func(below int) time.Duration { return time.Duration(random.IntN(below)) * time.Millisecond }
	trials := make([]*trial, n)
	for i := range trials {
		trials[i] = &trial{id: fmt.Sprint("call-", i), server: wirings[random.IntN(len(wirings))], work: milliseconds(10), delay: milliseconds(30)}
		if random.IntN(8) == 0 {
			trials[i].fault = 1 + fault(random.IntN(int(faultKinds-1)))
		}
	}
	return trials
}

func judgeTrials(t *testing.T, trials []*trial, effects map[string]int) {
	type tally struct{ calls, ran int }
	byCode := map[int]tally{}
	for _, trial := range trials {
		runs := effects[trial.id]
		byCode[trial.Code] = tally{byCode[trial.Code].calls + 1, byCode[trial.Code].ran + runs}
		if wrong := trial.verdict(runs); wrong != "" {
			t.Errorf("%s on %s: %s (exit %d, ran %d times)\n%s%s", trial.id, trial.server.name, wrong, trial.Code, runs, trial.Stdout, trial.Stderr)
		}
	}
	t.Logf("%d calls from seed %d, by exit code: %+v", len(trials), *faultSeed, byCode)
	if byCode[0].calls < len(trials)/4 || byCode[7].calls == 0 {
		t.Error("too few calls succeeded, or none was lost, for this run to show anything")
	}
}

// verdict says what is wrong with a trial whose tool ran that often, if anything is.
func (c *trial) verdict(runs int) string {
	switch {
	case runs > 1:
		return "it ran more than once"
	case c.Code == 0 && (runs == 0 || c.Stdout != fmt.Sprintf("{\"id\":%q}\n", c.id)):
		return "it succeeded without its own answer"
	case c.Code == 5 && runs > 0:
		return "it was said not to be delivered"
	case c.Code == 0, c.Code == 5, c.Code == 7,
		c.Code == 130 && c.fault == interruptClient,
		c.Code == 137 && c.fault == killClient:
		return ""
	}
	return "no fault explains that exit code"
}

// faultRig is a sandbox with a server for each wiring, all writing one journal.
type faultRig struct {
	*sandbox
	journal string

	mu      sync.Mutex
	remotes map[string]*fake
}

func newFaultRig(t *testing.T) *faultRig {
	r := &faultRig{sandbox: newSandbox(t), remotes: map[string]*fake{}}
	r.journal = r.write("journal", "")
	config := "mcp_servers:\n"
	for _, w := range wirings {
		entry := fmt.Sprintf("command: fakemcp, args: [-protocol, %q, -journal, %q, %s]", w.protocol, r.journal, w.label())
		if w.transport != "stdio" {
			port, err := r.reservePort()
			check(t, err)
			r.remotes[w.name] = &fake{port: port}
			check(t, r.restartRemote(w))
			entry = fmt.Sprintf("url: 'http://127.0.0.1:%d/mcp'", port)
		}
		config += fmt.Sprintf("  %s: {%s}\n", w.name, entry)
	}
	r.write(r.Config, config)
	return r
}

// label is an argument by which a stdio server is known among the processes.
func (w wiring) label() string { return "as-" + w.name + "." }

func (r *faultRig) restartRemote(w wiring) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	remote := r.remotes[w.name]
	if remote.cmd != nil {
		stopHelper(remote.cmd)
	}
	_, remote.cmd, err = r.startFake(remote.port, "-protocol", w.protocol, "-replies", w.replies, "-journal", r.journal)
	return err
}

func (r *faultRig) run(c *trial) error {
	args := []string{"call", c.server.name, "effect", "--arg", "id=" + c.id, "--arg", fmt.Sprint("ms=", c.work.Milliseconds())}
	switch c.fault {
	case crashAfterEffect:
		args = append(args, "--arg", "then=crash")
	case timeOut:
		args = append(args, "--timeout", (c.delay + time.Millisecond).String())
	}
	var stdout, stderr strings.Builder
	cmd := r.command("mcpx", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	watchdog := time.AfterFunc(patience, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) })
	defer watchdog.Stop()
	err := r.strike(c, cmd)
	code := exitCode(cmd.Wait())
	c.outcome = outcome{stdout.String(), stderr.String(), code}
	if c.fault == crashAfterEffect && c.server.transport != "stdio" {
		return r.restartRemote(c.server)
	}
	return err
}

// strike brings about a trial's fault. Its target may have gone already.
func (r *faultRig) strike(c *trial, client *exec.Cmd) error {
	if c.fault != noFault {
		time.Sleep(c.delay)
	}
	local := c.server.transport == "stdio"
	switch {
	case c.fault == interruptClient:
		_ = client.Process.Signal(syscall.SIGINT)
	case c.fault == killClient:
		_ = client.Process.Kill()
	case c.fault == killDaemon:
		r.kill(" daemon run")
	case c.fault == killServer && local:
		r.kill(c.server.label())
	case c.fault == killServer:
		return r.restartRemote(c.server)
	case c.fault == stopSession:
		r.sandbox.run("stop", c.server.name)
	case c.fault == leaveChild && local:
		r.sandbox.run("call", c.server.name, "spawn")
	}
	return nil
}

func (r *faultRig) kill(argv string) {
	for _, p := range r.processes() {
		if strings.Contains(p.Argv, argv) {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
	}
}

// effects counts how often each id ran.
func (r *faultRig) effects() map[string]int {
	journal, err := os.ReadFile(r.journal)
	check(r.t, err)
	runs := map[string]int{}
	for line := range strings.Lines(string(journal)) {
		if id, ok := strings.CutPrefix(line, "effect "); ok {
			runs[strings.TrimSpace(id)]++
		}
	}
	return runs
}
