//go:build interop

package main

import (
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

func TestCompletionInRealShells(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		weirtest.Require(t, shell, shell)
	}
	runScripts(t, "testdata/shells")
}
