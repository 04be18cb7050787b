package broker

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// DefaultDeadLetter is the queue for dead letters, unless a destination names another.
const DefaultDeadLetter = "ActiveMQ.DLQ"

// Settings are a destination's, or a pattern's. A nil or empty field is taken
// from the most specific pattern that sets it, or else is the default.
type Settings struct {
	// MaxAttempts is how often a message may fail before it is dead-lettered. By
	// default it is 10, and ActiveMQ's clients follow their own redelivery policy.
	MaxAttempts *int `json:"max_attempts,omitempty"`
	// RetryDelay follows the first failure; none by default. Each further failure
	// multiplies it by RetryBackoff, 1 by default, up to MaxRetryDelay.
	RetryDelay    *time.Duration `json:"retry_delay,omitempty"`
	RetryBackoff  *float64       `json:"retry_backoff,omitempty"`
	MaxRetryDelay *time.Duration `json:"max_retry_delay,omitempty"`
	// DeadLetter names the queue for dead letters.
	DeadLetter string `json:"dead_letter,omitempty"`
	// Retention is how long ended messages and their history stay, whatever the
	// broker's budget. It may be 0, or store.Forever.
	Retention *time.Duration `json:"retention,omitempty"`
}

func (s Settings) over(base Settings) Settings {
	return Settings{
		cmp.Or(s.MaxAttempts, base.MaxAttempts), cmp.Or(s.RetryDelay, base.RetryDelay), cmp.Or(s.RetryBackoff, base.RetryBackoff),
		cmp.Or(s.MaxRetryDelay, base.MaxRetryDelay), cmp.Or(s.DeadLetter, base.DeadLetter), cmp.Or(s.Retention, base.Retention),
	}
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func (s Settings) policy() delivery.Policy {
	return delivery.Policy{
		MaxAttempts: valueOf(s.MaxAttempts), RetryDelay: valueOf(s.RetryDelay),
		Backoff: valueOf(s.RetryBackoff), MaxRetryDelay: valueOf(s.MaxRetryDelay),
	}
}

func (s Settings) deadLetterQueue() message.Destination {
	return message.Destination{Kind: message.Queue, Name: cmp.Or(s.DeadLetter, DefaultDeadLetter)}
}

// Check names the first setting that is out of range.
func (s Settings) Check() error {
	switch queue := s.deadLetterQueue(); {
	case s.MaxAttempts != nil && *s.MaxAttempts < 1:
		return refuse(ErrInvalid, "max_attempts is %d, and must be at least 1", *s.MaxAttempts)
	case s.RetryBackoff != nil && !(*s.RetryBackoff >= 1 && *s.RetryBackoff <= 1000):
		return refuse(ErrInvalid, "retry_backoff is %v, and must be from 1 to 1000", *s.RetryBackoff)
	case min(valueOf(s.RetryDelay), valueOf(s.MaxRetryDelay), valueOf(s.Retention)) < 0:
		return refuse(ErrInvalid, "retry_delay, max_retry_delay and retention cannot be negative")
	case queue.IsPattern() || queue.IsComposite() || strings.Contains(queue.Name, "://"):
		return refuse(ErrInvalid, "dead_letter is %q, and must be the plain name of one queue", queue.Name)
	default:
		return checkName(queue)
	}
}

func (b *Broker) settingsFor(name message.Destination) Settings {
	settings := b.settings[name]
	for _, pattern := range b.settingPatterns {
		if covers(pattern, name) {
			settings = settings.over(b.settings[pattern])
		}
	}
	return settings
}

// setSettings replaces a name's or a pattern's settings. refreshSettings must follow.
func (b *Broker) setSettings(name message.Destination, settings Settings) {
	if settings == (Settings{}) {
		delete(b.settings, name)
		b.putDefinition(store.SettingsRecord, name.String(), nil)
		return
	}
	b.settings[name] = settings
	b.putDefinition(store.SettingsRecord, name.String(), settings)
}

func (b *Broker) refreshSettings() {
	b.settingPatterns = slices.DeleteFunc(slices.Collect(maps.Keys(b.settings)), func(name message.Destination) bool { return !isWildcard(name) })
	slices.SortFunc(b.settingPatterns, func(x, y message.Destination) int {
		return cmp.Or(slices.Compare(vagueness(x), vagueness(y)), strings.Compare(x.Name, y.Name))
	})
	for _, d := range b.destinations {
		d.settings = b.settingsFor(d.Destination)
	}
	for _, sub := range b.subscriptions {
		sub.configure(b.settingsFor(sub.home()))
	}
}

// vagueness orders patterns from the most specific: at the first segment that
// differs, a word comes before "*", and that before ">".
func vagueness(pattern message.Destination) []int {
	var ranks []int
	for segment := range strings.SplitSeq(pattern.Name, ".") {
		ranks = append(ranks, slices.Index([]string{"*", ">"}, segment))
	}
	return ranks
}

func checkConfigurable(name message.Destination) error {
	if name.Kind.IsTemporary() || name.IsComposite() || isAdvisory(name) {
		return refuse(ErrInvalidDestination, "%s cannot have settings: only a queue, a topic or a pattern can", name)
	}
	return checkName(name)
}
