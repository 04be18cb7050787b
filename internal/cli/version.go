package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/weirmq/weir/internal/door/api/schema"
)

type versionCommand struct {
	Broker bool `help:"Print the version of the broker at --server instead."`
}

// Help adds to the command's help.
func (*versionCommand) Help() string {
	return `Examples:

  weir version
  weir version --broker --json`
}

func (c *versionCommand) Run(ctx context.Context, std *streams, flags *clientFlags) (err error) {
	s := &session{streams: std, json: flags.JSON}
	version := schema.Version{Version: "(devel)", Go: runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		version.Version = cmp.Or(build.Main.Version, version.Version)
	}
	if c.Broker {
		if s, err = flags.session(ctx, std); err != nil {
			return err
		}
		if err := s.api.Get(ctx, "/v1/version", &version); err != nil {
			return err
		}
	}
	return s.result(version, fmt.Sprintf("weir %s, built with %s", version.Version, version.Go))
}
