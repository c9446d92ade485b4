package gateway

import (
	"context"

	"ockit/lib/auth"
	"ockit/lib/channel"
	"ockit/lib/config"
)

// channelFeature connects the channels of plugins. It comes after agentFeature.
func (g *Gateway) channelFeature(cfg *config.Config) (feature, error) {
	check := func(cfg *config.Config) (func(), error) {
		_, err := channel.SettingsOf(cfg)
		return func() {}, err
	}
	g.channels = channel.New(g.kit, g.sessions, g.agent)
	channel.OfferTakeover(g.kit, g.agent)
	_, err := check(cfg)
	return feature{methods: map[string]method{"channels.status": {auth.ScopeRead, typed(g.channelStatus)}}, reload: check}, err
}

type channelList struct {
	Accounts map[string][]channel.Status `json:"channelAccounts"`
}

func (g *Gateway) channelStatus(context.Context, *client, none) (channelList, error) {
	list := channelList{map[string][]channel.Status{}}
	for _, s := range g.channels.Status() {
		list.Accounts[s.Channel] = append(list.Accounts[s.Channel], s)
	}
	return list, nil
}
