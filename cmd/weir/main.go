// Command weir is the Weir message broker and its command-line client.
package main

import (
	"os"

	"github.com/weirmq/weir/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
