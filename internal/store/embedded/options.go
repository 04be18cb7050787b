package embedded

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// garbageRatio is the share of deleted bodies at which their files are rewritten.
const garbageRatio = 0.3

func (o *Options) fillDefaults() {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Memory == 0 {
		o.Memory = 96 << 20
	}
	if o.rewriteAge == 0 {
		o.rewriteAge = 5 * time.Minute
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
}

// pebbleOptions suit keys that are written in order, read once and then deleted.
func pebbleOptions(o Options) *pebble.Options {
	options := &pebble.Options{
		FS:                 o.FS,
		Logger:             pebbleLog{o.Log},
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Write buffers are charged to the cache.
		CacheSize:                   o.Memory,
		MemTableSize:                uint64(o.Memory / 6),
		MemTableStopWritesThreshold: 4,
		L0CompactionThreshold:       8,
		L0StopWritesThreshold:       1000,
		LBaseMaxBytes:               512 << 20,
		FlushSplitBytes:             32 << 20,
		// Tables go to the disk in small steps, so that a sync of the log never queues behind a long write.
		BytesPerSync: 128 << 10,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { o.Log.Error("the store's background work failed", "error", err) },
			// Pebble would end the process; the read that found it reports it instead.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				o.Log.Error("the store is damaged", "file", info.Path, "error", info.Details)
			},
		},
	}
	options.TargetFileSizes[0] = 16 << 20
	for i := range options.Levels {
		options.Levels[i].BlockSize = 32 << 10
		options.Levels[i].IndexBlockSize = 256 << 10
		options.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.MinLZCompression }
	}
	// Bodies go to files of their own, which compactions do not rewrite.
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 256, MaxBlobReferenceDepth: 100,
			RewriteMinimumAge: o.rewriteAge, TargetGarbageRatio: garbageRatio,
		}
	}
	// Tables end where a key space does, so that short-lived references are not
	// compacted together with the messages.
	options.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		if len(start) == 0 || start[0] > spaceSpilledValue {
			return pebble.SpanPolicy{}, nil, nil
		}
		return pebble.SpanPolicy{}, []byte{start[0] + 1}, nil
	}
	return options
}

type pebbleLog struct{ log *slog.Logger }

func (l pebbleLog) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLog) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return. It ends the process, which loses nothing that was confirmed.
func (l pebbleLog) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("the store failed: "+format, args...))
}
