package lease_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/lease"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"cloud": cloud})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

var field, with = gatewaytest.Field, gatewaytest.With

const dbFile = "/state/ockit/leases.db"

// site is a gateway with one provider, whose profile "small" gives a good endpoint.
type site struct {
	*gatewaytest.Gateway
	t                *testing.T
	c                *gatewaytest.Client
	provider, folder string
}

func newSite(t *testing.T, provider string) *site {
	s := &site{Gateway: gatewaytest.New(t, clitest.Files{"cloud/machines/": ""}), t: t, provider: provider}
	s.folder = hosttest.Folder(t, "cloud", fmt.Sprintf(`{"id":%q,"contracts":{"workerProviders":[%[1]q]}}`, provider))
	s.Env = append(s.Env, "WORKER_KEY=from the environment")
	s.Write(clitest.Files{"openclaw.json": s.config(map[string]string{"small": endpoint}, "")})
	s.launch()
	return s
}

func (s *site) config(endpoints map[string]string, more string) string {
	var profiles []string
	for name, ssh := range endpoints {
		profiles = append(profiles, fmt.Sprintf(`%q: {provider: %q, settings: {dir: "%s/cloud", ssh: %s}}`, name, s.provider, s.Root, ssh))
	}
	return fmt.Sprintf(`{plugins: {load: {paths: [%q]}, entries: {%s: {config: {dir: "%s/cloud"}}}}, cloudWorkers: {profiles: {%s}}, %s}`,
		s.folder, s.provider, s.Root, strings.Join(profiles, ","), more)
}

func (s *site) launch() {
	s.Launch()
	s.c = s.Operator()
}

func request(profile, key string) string {
	return fmt.Sprintf(`{"profileId":%q,"idempotencyKey":%q}`, profile, key)
}

func ref(l string) string { return `{"environmentId":"` + field(l, "id") + `"}` }

// expect calls a method, and checks the state and the error of the lease that it returns.
func (s *site) expect(method, params, state, problem string) string {
	s.t.Helper()
	l := s.c.Must("environments."+method, params)
	got := field(l, "worker", "error")
	if field(l, "worker", "state") != state || !strings.Contains(got, problem) || problem == "" && got != "" {
		s.t.Fatalf("%s %s: want %s %q: %s", method, params, state, problem, l)
	}
	return l
}

func (s *site) fault(method, code string) { s.Write(clitest.Files{"cloud/" + method: code}) }

func (s *site) calls(prefix string) int {
	text, _ := os.ReadFile(s.Root + "/cloud/calls")
	return strings.Count("\n"+string(text), "\n"+prefix)
}

func (s *site) machines() []string {
	paths, _ := filepath.Glob(s.Root + "/cloud/machines/*")
	return paths
}

func (s *site) list() []lease.Summary {
	var list gateway.LeaseList
	clitest.Must(s.t, jscompat.Parse([]byte(s.c.Must("environments.list", `{}`)), &list))
	return list.Environments
}

func TestLeaseOutlivesItsProfileAndTheGateway(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cloud")
	for params, want := range map[string]string{request("huge", "k"): "has no", request("small", ""): "idempotencyKey"} {
		if _, err := s.c.Try("environments.create", params); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", params, err)
		}
	}
	if _, err := s.Operator(auth.ScopeWrite).Try("environments.create", request("small", "k")); err == nil {
		t.Error("a lease was made without operator.admin")
	}
	if files, _ := filepath.Glob(s.Root + dbFile + "*"); len(s.list()) > 0 || files != nil || s.calls("") > 1 {
		t.Fatalf("without a lease there is %v", files)
	}

	l := s.expect("create", request("small", "k"), "ready", "")
	s.Stop()
	s.Write(clitest.Files{"openclaw.json": s.config(nil, "")})
	s.launch()
	clitest.Eventually(t, "it is renewed unasked", func() bool { return s.calls("renew "+field(l, "worker", "leaseId")) > 0 })
	if again := s.expect("create", request("small", "k"), "ready", ""); ref(again) != ref(l) || s.calls("provision") != 1 {
		t.Error(again)
	}
	if _, err := s.c.Try("environments.create", request("other", "k")); err == nil {
		t.Error("one key served two profiles")
	}
	s.expect("destroy", ref(l), "destroyed", "")
	s.expect("destroy", ref(l), "destroyed", "")
	if s.machines() != nil || s.calls("destroy") != 1 {
		t.Error(s.machines(), s.calls("destroy"))
	}
}

func TestOnlyCertainAbsenceMakesAnOrphan(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cloud")
	l := s.expect("create", request("small", "k"), "ready", "")
	s.fault("inspect", "ETIMEDOUT")
	if s.expect("inspect", ref(l), "ready", "ETIMEDOUT"); s.calls("renew") == 0 {
		t.Error("a failed inspect would let the lease expire")
	}
	clitest.Must(t, os.Remove(s.machines()[0]))
	s.fault("inspect", "")
	s.expect("inspect", ref(l), "orphaned", "")

	// Once a destroy is on record, absence is its success.
	l = s.expect("create", request("small", "second"), "ready", "")
	s.fault("destroy", "EBUSY")
	s.expect("destroy", ref(l), "destroying", "EBUSY")
	s.Kill()
	clitest.Must(t, os.Remove(s.machines()[0]))
	s.launch()
	s.expect("inspect", ref(l), "destroyed", "")

	l = s.expect("create", request("small", "third"), "ready", "")
	s.expect("destroy", with(ref(l), "true", "force"), "destroyed", "given up")
}

func TestFailedProvisions(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cloud")
	for code, destroys := range map[string]int{"invalid_profile": 0, "cleanup_complete": 0, "cleanup_indeterminate": 1} {
		s.fault("provision", code)
		before := s.calls("destroy")
		if s.expect("create", request("small", code), "failed", code); s.calls("destroy")-before != destroys {
			t.Errorf("%s: %d destroys", code, s.calls("destroy")-before)
		}
	}
	machines := len(s.machines())

	s.fault("provision", "ECONNRESET")
	s.expect("create", request("small", "adopted"), "provisioning", "ECONNRESET")
	s.fault("provision", "")
	s.expect("create", request("small", "adopted"), "ready", "")

	// A refusal of the replay does not prove that the first attempt made nothing.
	s.fault("provision", "ECONNRESET")
	l := s.expect("create", request("small", "refused late"), "provisioning", "ECONNRESET")
	s.Kill()
	s.fault("provision", "invalid_profile")
	s.launch()
	if s.expect("inspect", ref(l), "failed", "invalid_profile"); len(s.machines()) != machines+1 {
		t.Error(s.machines())
	}
}

func TestDestroyWaitsForTheProvision(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cloud")
	s.fault("provision", "wait")
	go s.c.Try("environments.create", request("small", "k")) //nolint:errcheck // the list shows what it came to
	clitest.Eventually(t, "the provider is at work", func() bool { return s.machines() != nil })
	l := string(jsonrpc.Encode(s.list()[0]))
	go s.c.Try("environments.destroy", ref(l)) //nolint:errcheck // as above
	clitest.Eventually(t, "the request is stored", func() bool { return s.list()[0].Worker.State == lease.Destroying })
	if s.Kill(); s.calls("destroy") > 0 {
		t.Error("destroy overtook provision")
	}
	s.launch()
	if s.expect("inspect", ref(l), "destroyed", ""); s.machines() != nil || s.calls("provision") != 1 || s.calls("resolveAllocation") != 1 {
		t.Error(s.machines(), s.calls("provision"))
	}
}

func TestUnsafeEndpointsAreTornDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cloud")
	key := func(text string) string { return with(endpoint, string(jsonrpc.Quote(text)), "hostKey") }
	endpoints := map[string]string{
		"hostKey none": key(""), "hostKey comment": key(hostKey + " root@machine"), "hostKey host": key("machine " + hostKey),
		"hostKey line": key(hostKey + "\n"), "hostKey algorithm": key(strings.Replace(hostKey, "ssh-ed25519", "ssh-rsa", 1)),
		"keyRef inline": with(endpoint, `"TOPSECRET"`, "keyRef"), "keyRef material": with(endpoint, `{"kind":"material","contents":"TOPSECRET"}`, "keyRef"),
		"host option": with(endpoint, `"-v"`, "host"), "fallbackPorts again": with(endpoint, `[22,2222]`, "fallbackPorts"), "either none": "null",
	}
	s.Reconfigure(s.config(endpoints, ""))
	for name := range endpoints {
		if l := s.expect("create", request(name, name), "failed", strings.Fields(name)[0]); strings.Contains(l, "TOPSECRET") || s.machines() != nil {
			t.Error(l, s.machines())
		}
	}
}

func TestKeyReferences(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cloud")
	keyRef := func(source, provider, id string) string {
		return with(endpoint, string(jsonrpc.Encode(lease.SecretRef{Source: source, Provider: provider, ID: id})), "keyRef")
	}
	endpoints := map[string]string{
		"from the environment": endpoint, "from a file": keyRef("file", "one", "value"), "from JSON": keyRef("file", "many", "/keys/a~1b"),
		"allowlist": keyRef("env", "few", "WORKER_KEY"), "missing or empty": keyRef("env", "default", "UNSET"), "has no": keyRef("file", "default", "value"),
	}
	s.Write(clitest.Files{"key": "\uFEFFfrom a file\r\n", "keys.json": `{"keys":{"a/b":"from JSON"}}`})
	s.Reconfigure(s.config(endpoints, `secrets: {providers: {one: {source: "file", path: "`+s.Root+`/key", mode: "singleValue"},
		many: {source: "file", path: "`+s.Root+`/keys.json"}, few: {source: "env", allowlist: ["OTHER"]}}}`))
	for want := range endpoints {
		access, err := s.c.Try("environments.ssh", ref(s.expect("create", request(want, want), "ready", "")))
		if got := fmt.Sprint(field(access, "identity", "contents"), err); !strings.Contains(got, want) {
			t.Errorf("want %q: %s", want, got)
		}
	}
}

func TestSSHGetsThePinnedKeyAndTheProvidersIdentity(t *testing.T) {
	t.Parallel()
	s := newSite(t, "minting")
	// It stands for OpenSSH, which the interop suite runs.
	s.Write(clitest.Files{"tmp/": "", "bin/ssh": "#!/bin/sh\necho \"$@\"; cat \"$TMPDIR\"/*/*; exit 7\n"})
	clitest.Must(t, os.Chmod(s.Root+"/bin/ssh", 0o700))
	s.Env = append(s.Env, "TMPDIR="+s.Root+"/tmp")
	l := s.expect("create", request("small", "k"), "ready", "")
	status, output := s.Run("lease", "ssh", field(l, "id"), "uname", "-a")
	for _, want := range []string{"StrictHostKeyChecking=yes", "-p 2222 -l work -- machine.invalid uname -a", "minted for WORKER_KEY\n", "ockit-lease " + hostKey} {
		if status != 7 || !strings.Contains(output, want) {
			t.Errorf("want %q: %d %s", want, status, output)
		}
	}
	if left, _ := filepath.Glob(s.Root + "/tmp/*"); left != nil {
		t.Errorf("left behind: %v", left)
	}
	s.fault("resolveSshIdentity", "EACCES")
	if access, err := s.c.Try("environments.ssh", ref(l)); err == nil {
		t.Errorf("the provider was overruled: %s", access)
	}
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	gatewaytest.RefusesNewerStore(t, dbFile)
}

// A client makes leases, and destroys all but each twentieth. After a kill it repeats what was not acknowledged.
func TestKillLosesNoLeaseAndRepeatsNoProvision(t *testing.T) {
	t.Parallel()
	s, random := newSite(t, "cloud"), rand.New(rand.NewPCG(1, 2))
	var acknowledged []string
	var doomed string
	provisions := map[string]int{} // of each machine, when its lease was acknowledged
	step := func() (err error) {
		if doomed != "" {
			if _, err = s.c.Try("environments.destroy", ref(doomed)); err == nil {
				doomed = ""
			}
			return err
		}
		l, err := s.c.Try("environments.create", request("small", fmt.Sprint(len(acknowledged))))
		if err != nil || field(l, "worker", "state") != "ready" {
			return err
		}
		machine := field(l, "worker", "leaseId")
		provisions[machine] = s.calls("provision " + machine)
		if acknowledged = append(acknowledged, l); len(acknowledged)%20 != 0 {
			doomed = l
		}
		return nil
	}
	for life := range 200 {
		if life%2 == 1 { // so that a slow machine is not always killed before its plugin has started
			clitest.Must(t, step())
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			for step() == nil {
				time.Sleep(time.Millisecond)
			}
		}()
		time.Sleep(time.Duration(random.Int64N(1 << (20 + life%5)))) // up to 1 ms, or 2, and so on to 17
		s.Kill()
		<-done
		s.c.Close()
		s.launch()
	}
	for count := len(acknowledged); len(acknowledged) == count || doomed != ""; { // what the last kill has cut short
		clitest.Must(t, step())
	}

	for i, l := range acknowledged {
		state, machine := "destroyed", field(l, "worker", "leaseId")
		if (i+1)%20 == 0 {
			state = "ready"
		}
		s.expect("inspect", ref(l), state, "")
		if calls := s.calls("provision " + machine); calls > provisions[machine] {
			t.Errorf("%s was provisioned again after it was acknowledged", machine)
		}
	}
	if len(s.list()) != len(acknowledged) || len(s.machines()) != len(acknowledged)/20 {
		t.Errorf("%d keys gave %d leases, and left the machines %v", len(acknowledged), len(s.list()), s.machines())
	}
	t.Logf("%d leases; %d provisions were taken up under the same operation id", len(acknowledged), s.calls("provision")-len(acknowledged))
}
