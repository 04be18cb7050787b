package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/units"
)

type serveCommand struct {
	Data   string          `env:"WEIR_DATA" default:"./weir-data" placeholder:"DIR" help:"Folder of the store (default: ${default})."`
	Listen []string        `env:"WEIR_LISTEN" default:"127.0.0.1:61616" placeholder:"ADDR" help:"Address for messaging clients; may be repeated. Port 0 picks a free one (default: ${default})."`
	HTTP   string          `env:"WEIR_HTTP" default:"127.0.0.1:8161" placeholder:"ADDR" help:"Address for HTTP (default: ${default})."`
	Node   string          `env:"WEIR_NODE" default:"weir" placeholder:"NAME" help:"The broker's name, as clients see it (default: ${default})."`
	Config kong.ConfigFlag `env:"WEIR_CONFIG" placeholder:"FILE" help:"YAML file of these flags, by name. Flags and variables overrule it."`

	Memory            units.Size     `env:"WEIR_MEMORY" default:"256MiB" placeholder:"SIZE" help:"Memory for caches and buffers, however deep the backlog (default: ${default})."`
	TransactionMemory units.Size     `env:"WEIR_TRANSACTION_MEMORY" default:"1GiB" placeholder:"SIZE" help:"Memory that all open transactions may hold besides (default: ${default})."`
	Retention         units.Duration `env:"WEIR_RETENTION" default:"24h" placeholder:"TIME" help:"How long consumed messages and their history stay (default: ${default})."`
	RetentionBudget   units.Size     `env:"WEIR_RETENTION_BUDGET" default:"4GiB" placeholder:"SIZE" help:"The most that they may hold; less on a small disk (default: ${default})."`

	LogLevel  slog.Level `env:"WEIR_LOG_LEVEL" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default: ${default})."`
	LogFormat string     `env:"WEIR_LOG_FORMAT" default:"text" enum:"text,json" help:"text or json."`
}

const minMemory = 32 << 20

// Help adds to the command's help.
func (*serveCommand) Help() string {
	return `When ready, it prints one JSON line with its addresses. Logs go to standard error. SIGTERM stops it cleanly.

Examples:

  weir serve
  weir serve --data /var/lib/weir --listen 127.0.0.1:61616 --retention 7d`
}

// Validate refuses sizes that cannot work.
func (c *serveCommand) Validate() error {
	if c.Memory < minMemory {
		return fmt.Errorf("--memory must be at least %v", units.Size(minMemory))
	}
	if c.TransactionMemory <= 0 || c.RetentionBudget <= 0 {
		return errors.New("--transaction-memory and --retention-budget must be above 0")
	}
	return nil
}

func (c *serveCommand) Run(ctx context.Context, std *streams) error {
	log := c.logger(std)
	tuneCollector(int64(c.Memory))
	options := broker.Options{
		Name: c.Node, TransactionMemory: int(c.TransactionMemory), Retention: time.Duration(c.Retention), RetentionBudget: int64(c.RetentionBudget),
	}
	if options.Retention == 0 {
		options.Retention = -1
	}
	s, err := server.Start(server.Config{Data: c.Data, Listen: c.Listen, HTTP: c.HTTP, Memory: int64(c.Memory), Broker: options, Log: log})
	if err != nil {
		return err
	}
	log.Info("serving", "listen", s.Listen, "http", s.HTTP, "data", c.Data)
	if err := json.NewEncoder(std.out).Encode(map[string]any{"listen": s.Listen, "http": s.HTTP}); err != nil {
		return errors.Join(err, s.Close())
	}
	select {
	case <-ctx.Done():
	case <-s.Broker.Stopped():
	}
	if err := s.Close(); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

func (c *serveCommand) logger(std *streams) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(std.err, options))
	}
	return slog.New(slog.NewTextHandler(std.err, options))
}

// tuneCollector lets garbage fill the budget before it is collected, unless the user has other ideas.
func tuneCollector(memory int64) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(200)
		debug.SetMemoryLimit(memory / 8 * 7) // the program itself takes the rest
	}
}
