package host

import "context"

// RunServices has Start start what api.registerService registers. workspace returns the default agent's folder.
func (h *Host) RunServices(workspace func() string) {
	h.Supervise("registerService", func(ctx context.Context, r Registration) (stop func(context.Context) error, err error) {
		run := func(call context.Context, name string) error {
			f := r.Args.At(0).Get(name).Func()
			if !f.Defined() {
				return nil
			}
			_, err := f.Call(call, r.Plugin.Scope(ctx, "service", nil, Members{
				"config": OwnConfig(), "logger": OwnLogger(), "stateDir": r.Plugin.StateDir(), "workspaceDir": workspace(),
			}))
			return err
		}
		if err := run(ctx, "start"); err != nil {
			return nil, err
		}
		return func(ctx context.Context) error { return run(ctx, "stop") }, nil
	})
}
