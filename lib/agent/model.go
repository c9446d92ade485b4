package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/openai"
	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/mcp"
)

const (
	// acpProvider is the provider in the reference of an ACP agent.
	acpProvider = "acp"
	// defaultBudget is the context of a model whose entry names none, in tokens. It is OpenClaw's.
	defaultBudget = 200_000
)

// model is a backend, as a reference chose it.
type model struct {
	backend.Backend
	provider, id string
	backendID    string // whose sessions a binding names
	budget       int
}

func (m *model) String() string { return strings.TrimSuffix(m.provider+"/"+m.id, "/") }

// chooseModels settles the model and its fallbacks. A request or a hook that names one gets no other.
func (t *Turn) chooseModels(ctx context.Context) error {
	refs, err := t.settings.chain()
	if t.Model != "" {
		refs, err = []string{t.Model}, t.checkAllowed(t.Model)
		if err != nil {
			return err
		}
	}
	var override hooks.Model
	if _, err := t.hooks.Run(ctx, hooks.BeforeModelResolve, t.promptEvent(), t.scope(), &override); err != nil {
		return err
	}
	if override != (hooks.Model{}) {
		provider, id := t.split(append(refs, "")[0])
		refs, err = []string{cmp.Or(override.Provider, provider) + "/" + cmp.Or(override.Model, id)}, nil
	}
	if err != nil {
		return err
	}
	var models []*model
	for _, ref := range refs {
		m, err := t.resolve(ref)
		if err != nil {
			m.Backend = broken{err} // a fallback may still answer
		}
		models = append(models, m)
	}
	if only, ok := models[0].Backend.(broken); ok && len(models) == 1 {
		return fmt.Errorf("%s: %w", models[0], only.err)
	}
	t.models = models
	return nil
}

// checkAllowed enforces modelPolicy.allow, which limits the models that a caller may ask for.
func (t *Turn) checkAllowed(ref string) error {
	var allowed []string
	for _, entry := range t.settings.ModelPolicy.Allow {
		allowed = append(allowed, t.expand(entry))
	}
	if len(allowed) > 0 && !(mcp.Filter{Allow: allowed}).Allows(t.expand(ref)) {
		return fmt.Errorf("modelPolicy.allow does not allow the model %q", ref)
	}
	return nil
}

// expand returns the reference that an alias stands for, and any other as it is.
func (t *Turn) expand(ref string) string {
	ref = strings.TrimSpace(ref)
	for full, entry := range t.settings.Models {
		if entry.Alias != "" && strings.EqualFold(entry.Alias, ref) {
			return full
		}
	}
	return ref
}

func (t *Turn) split(ref string) (provider, id string) {
	provider, id, _ = strings.Cut(t.expand(ref), "/")
	return provider, id
}

// resolve returns the model of a reference. With an error, it lacks only its backend.
func (t *Turn) resolve(ref string) (*model, error) {
	m := &model{budget: defaultBudget}
	m.provider, m.id = t.split(ref)
	if m.provider == "" || m.id == "" {
		return m, fmt.Errorf("the model %q is not of the form PROVIDER/MODEL", ref)
	}
	provider, err := t.Config.Provider(m.provider)
	if err != nil {
		return m, err
	}
	entry := config.Model{ID: m.id}
	if i := slices.IndexFunc(provider.Models, func(e config.Model) bool { return e.ID == m.id }); i >= 0 {
		entry = provider.Models[i]
	}
	if entry.ContextWindow > 0 {
		m.budget = entry.ContextWindow
	}
	if entry.ContextTokens > 0 {
		m.budget = min(entry.ContextTokens, cmp.Or(max(entry.ContextWindow, 0), entry.ContextTokens))
	}
	m.Backend, err = t.backendOf(m, provider, entry)
	return m, err
}

// backendOf picks an ACP agent, or else a CLI backend that the provider or agentRuntime.id names, or else an endpoint.
func (t *Turn) backendOf(m *model, provider config.Provider, entry config.Model) (backend.Backend, error) {
	errRemote := errors.New("it runs on the gateway's machine, and the workspace is on a node")
	if m.provider == acpProvider {
		dir := t.settings.Runtime.ACP.Cwd
		if dir != "" {
			dir = config.UserPath(dir)
		} else if !t.local {
			return nil, errRemote
		}
		m.backendID = m.String()
		return t.runner.programs.Agent(t.Config, m.id, dir)
	}
	runtime := cmp.Or(t.settings.Models[m.String()].AgentRuntime.ID, t.settings.Models[m.provider+"/*"].AgentRuntime.ID)
	if runtime == "auto" || runtime == "openclaw" {
		runtime = ""
	}
	m.backendID = cmp.Or(runtime, m.provider)
	switch program, found, err := t.runner.clis.Find(t.runner.opts.Kit.Plugins(), m.backendID, m.id); {
	case found && !t.local:
		return nil, errRemote
	case found:
		return program, err
	case runtime != "":
		return nil, fmt.Errorf("no plugin has registered the CLI backend %q that agentRuntime.id names", runtime)
	case provider.BaseURL == "":
		return nil, fmt.Errorf("the provider is unknown: set models.providers.%s.baseUrl, or load a plugin with that CLI backend", m.provider)
	}
	return openai.New(provider, entry)
}
