// Package weirtest runs the real weir binary for black-box tests. It needs only Go.
package weirtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// buildDir holds the binary while Main runs.
var buildDir string

// Main runs a package's tests and then removes the binary built for them. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "weirtest-"); err != nil {
		fmt.Fprintln(os.Stderr, "weirtest:", err)
		os.Exit(1)
	}
	code := m.Run()
	if err := os.RemoveAll(buildDir); err != nil {
		fmt.Fprintln(os.Stderr, "weirtest:", err)
	}
	os.Exit(code)
}

// Binary returns the path of the weir binary, which is built on first use.
// The variable WEIRTEST_BINARY names one to use instead, such as a build with the race detector.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("WEIRTEST_BINARY"); path != "" {
		return path
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("call weirtest.Main from this package's TestMain")
	}
	path := filepath.Join(buildDir, "weir")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "github.com/weirmq/weir/cmd/weir")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build weir: %w\n%s", err, out)
	}
	return path, nil
})

// Require fails the test, saying what to install, unless tool is on the PATH.
func Require(t testing.TB, tool, debianPackage string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		t.Fatalf("this test needs %s; on Debian: apt-get install %s", tool, debianPackage)
	}
}
