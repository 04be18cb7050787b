package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// timeCommands fills the queue from a file with `weir send`, and then drains it to a file with `weir receive`.
func timeCommands(ctx context.Context, b *broker, size, count int, record func(string, sample)) error {
	lines, text := newSeries(size), make([]byte, 0, count*(size+1))
	for range count {
		text = append(lines.appendNext(text), '\n')
	}
	input, output := filepath.Join(b.dir, "input"), filepath.Join(b.dir, "output")
	if err := os.WriteFile(input, text, 0o600); err != nil {
		return err
	}
	for _, args := range [][]string{{"send", "--lines", "--file", input}, {"receive", "--count", strconv.Itoa(count)}} {
		printed, err := os.Create(output)
		if err != nil {
			return err
		}
		cmd := b.command(ctx, append(args, "--server", "http://"+b.HTTP, queue)...)
		cmd.Stdout = printed
		s, err := b.measure(func() (int, error) { return count, cmd.Run() })
		if err = errors.Join(err, printed.Close()); err != nil {
			return fmt.Errorf("weir %s: %w", args[0], err)
		}
		record("weir "+args[0]+" "+args[1], s)
	}
	got, err := os.ReadFile(output)
	if err != nil {
		return err
	}
	if !bytes.Equal(got, text) {
		return errors.New("the lines received differ from those sent")
	}
	return b.awaitEmpty(ctx)
}
