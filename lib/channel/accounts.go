package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"ockit/lib/interrupt"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// The pause before an account starts again doubles each time. A run of maxPause forgives the earlier ones.
const (
	firstPause = time.Second
	maxPause   = 5 * time.Minute
)

// adapters is the part of a channel that runs its accounts.
type adapters struct {
	Config struct {
		List         host.Func `json:"listAccountIds"`
		Resolve      host.Func `json:"resolveAccount"`
		IsEnabled    host.Func `json:"isEnabled"`
		IsConfigured host.Func `json:"isConfigured"`
	} `json:"config"`
	Gateway struct {
		Start host.Func `json:"startAccount"`
		Stop  host.Func `json:"stopAccount"`
	} `json:"gateway"`
}

// An account is one connection to a chat service.
type account struct {
	settings host.Value // as resolveAccount returned them

	mu       sync.Mutex
	status   Status
	snapshot jsonrpc.Raw // what the plugin has given to setStatus
}

// Status is what an operator is told of an account.
type Status struct {
	Channel   string `json:"channel"`
	AccountID string `json:"accountId"`
	Running   bool   `json:"running"`
	Restarts  int    `json:"reconnectAttempts"`
	LastError string `json:"lastError,omitzero"`
}

// Status describes the accounts that the gateway runs.
func (h *Hub) Status() (list []Status) {
	for key := range h.accounts.Range {
		a := key.(*account)
		a.mu.Lock()
		list = append(list, a.status)
		a.mu.Unlock()
	}
	slices.SortFunc(list, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.AccountID, b.AccountID))
	})
	return list
}

// startAccounts runs gateway.startAccount for each account that is enabled and configured.
func (h *Hub) startAccounts(ctx context.Context, r host.Registration) (stop func(context.Context) error, err error) {
	var channel adapters
	if err := definition(r).Decode(&channel); err != nil {
		return nil, err
	}
	var accounts []*account
	if h.Connected(r.Name) && channel.Gateway.Start.Defined() {
		accounts, err = channel.resolve(ctx, r.Name)
	}
	life, end := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, a := range accounts {
		h.accounts.Store(a, nil)
		running.Go(func() {
			defer h.accounts.Delete(a)
			a.keepRunning(life, channel.Gateway.Start)
		})
	}
	return func(ctx context.Context) (err error) {
		end()
		running.Wait()
		for _, a := range accounts {
			if channel.Gateway.Stop.Defined() {
				_, failure := channel.Gateway.Stop.Call(ctx, a.scope(life))
				err = errors.Join(err, failure)
			}
		}
		return err
	}, err
}

// resolve returns the accounts that should run. One that is broken costs no other.
func (c *adapters) resolve(ctx context.Context, channel string) (accounts []*account, problems error) {
	var ids []string
	if listed, err := c.Config.List.Call(ctx, host.OwnConfig()); err != nil {
		return nil, err
	} else if err := listed.Decode(&ids); err != nil {
		return nil, err
	}
	for _, id := range ids {
		settings, err := c.Config.Resolve.Call(ctx, host.OwnConfig(), id)
		wanted := err == nil && settings.Get("enabled").JSON.Kind() != 'f'
		for _, check := range []host.Func{c.Config.IsEnabled, c.Config.IsConfigured} {
			if wanted && check.Defined() {
				var answer host.Value
				answer, err = check.Call(ctx, settings, host.OwnConfig())
				wanted = answer.JSON.Kind() == 't'
			}
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("account %s: %w", id, err))
		} else if wanted {
			snapshot := jsonrpc.Set(nil, jsonrpc.Quote(id), "accountId")
			accounts = append(accounts, &account{settings: settings, status: Status{Channel: channel, AccountID: id}, snapshot: snapshot})
		}
	}
	return accounts, problems
}

// keepRunning calls start, which lasts as long as the connection, and again whenever that ends.
func (a *account) keepRunning(ctx context.Context, start host.Func) {
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		a.mu.Lock()
		a.status.Running = true
		a.mu.Unlock()
		began := time.Now()
		attempt, end := context.WithCancel(ctx)
		_, err := start.Call(attempt, a.scope(attempt))
		end()
		if ctx.Err() != nil {
			return
		} else if time.Since(began) > maxPause {
			pause = firstPause
		}
		err = cmp.Or(err, errors.New("startAccount returned"))
		log.Printf("channel %s, account %s: %v; starting it again in %v", a.status.Channel, a.status.AccountID, err, pause)
		a.mu.Lock()
		a.status.Running, a.status.LastError = false, err.Error()
		a.status.Restarts++
		a.mu.Unlock()
		if !interrupt.Sleep(ctx, pause) {
			return
		}
	}
}

// scope returns the argument of startAccount and stopAccount.
func (a *account) scope(life context.Context) host.Members {
	get := func(context.Context, host.Args) (any, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.snapshot, nil
	}
	set := host.Void(func(args host.Args) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		for key, value := range jsonrpc.Members(args.At(0).JSON) {
			a.snapshot = jsonrpc.Set(a.snapshot, value, key)
		}
		return nil
	})
	return host.Members{
		"cfg": host.OwnConfig(), "log": host.OwnLogger(), "accountId": a.status.AccountID, "account": a.settings, "abortSignal": host.Signal{Until: life},
		"getStatus": host.Callback{Style: host.Blocking, Run: get}, "setStatus": host.Callback{Style: host.Notice, Run: set},
		"runtime": host.Adapted{Name: "console"}, "channelRuntime": host.Adapted{Name: "channel"},
	}
}
