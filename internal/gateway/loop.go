package gateway

import (
	"context"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// loopCapability is the experimental capability by which one gateway knows
// another, whatever script or bridge stands between them.
const loopCapability = "mcpx/serve"

type loopMarker struct {
	Origin string `json:"origin"`
}

// admit readies a server for use, unless that could close a loop. It needs only
// the server's handshake, which a gateway answers without asking anybody.
//
// A gateway of another origin, say over ssh, is a fair server. But a nested one
// serves no gateway at all: every member of a longer loop is nested.
func (g *gateway) admit(ctx context.Context, server *api.Server) error {
	key := server.Key()
	g.mu.Lock()
	known := g.admitted[server.Name] == key
	g.mu.Unlock()
	if !known {
		info, err := g.Box.Get(ctx, api.OpInfo, server)
		if err != nil {
			return err
		}
		origin := rawjson.View(info).Get("capabilities.experimental." + loopCapability + ".origin")
		if origin.Exists() && (g.Nested || origin.Str == g.Origin) {
			return LoopError(server.Name)
		}
		g.mu.Lock()
		g.admitted[server.Name] = key
		g.mu.Unlock()
	}
	g.watch(server, key)
	return nil
}

// LoopError refuses the server with this name.
func LoopError(server string) *api.Error {
	err := api.Errorf(api.Config, "refusing to serve %s: it is mcpx serve itself, which would be a loop", server)
	err.Server = server
	return err.WithHint("name the servers that you want: mcpx serve SERVER...")
}
