package amqp

import (
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/message"
)

// Capabilities, and values of a terminus's fields, that JMS clients use.
const (
	AnonymousRelay      Symbol = "ANONYMOUS-RELAY"
	DelayedDelivery     Symbol = "DELAYED_DELIVERY"
	SharedSubscriptions Symbol = "SHARED-SUBS"
	SoleConnection      Symbol = "sole-connection-for-container"
	LocalTransactions   Symbol = "amqp:local-transactions"
	Shared              Symbol = "shared"
	Global              Symbol = "global"
	ExpireNever         Symbol = "never"
	DistributeCopy      Symbol = "copy"
	DistributeMove      Symbol = "move"
)

var kindCapabilities = [...]Symbol{
	message.Queue: "queue", message.Topic: "topic", message.TempQueue: "temporary-queue", message.TempTopic: "temporary-topic",
}

// KindCapability returns the terminus capability that states a kind of destination.
func KindCapability(kind message.Kind) Symbol { return kindCapabilities[kind] }

// KindOf returns the kind that a terminus's capabilities state, or else Queue.
func KindOf(capabilities []Symbol) message.Kind {
	for kind := message.TempTopic; kind > message.Queue; kind-- {
		if slices.Contains(capabilities, kindCapabilities[kind]) {
			return kind
		}
	}
	return message.Queue
}

// ParseAddress reads "queue://orders", "/queue/orders" and their kin. A bare
// name gets the kind given, and the empty address is no destination.
func ParseAddress(address string, bare message.Kind) message.Destination {
	if address == "" {
		return message.Destination{}
	}
	if name, ok := strings.CutPrefix(address, "/queue/"); ok {
		return message.Destination{Kind: message.Queue, Name: name}
	}
	if name, ok := strings.CutPrefix(address, "/topic/"); ok {
		return message.Destination{Kind: message.Topic, Name: name}
	}
	return message.ParseDestination(address, bare)
}

// Terminus holds the fields that a Source and a Target share.
type Terminus struct {
	Address string
	// Durable is 0 for nothing kept, 1 for the configuration and 2 for unsettled state too.
	Durable uint32
	// ExpiryPolicy is "session-end" when left out.
	ExpiryPolicy          Symbol
	Timeout               uint32
	Dynamic               bool
	DynamicNodeProperties Map
}

func (t *Terminus) layout(f *fields) {
	f.text("address", &t.Address)
	number(f, "durable", &t.Durable)
	f.symbol("expiry-policy", &t.ExpiryPolicy)
	number(f, "timeout", &t.Timeout)
	f.flag("dynamic", &t.Dynamic)
	f.entries("dynamic-node-properties", &t.DynamicNodeProperties)
}

// Source is where a link's messages come from.
type Source struct {
	Terminus
	DistributionMode Symbol
	Filter           Map
	DefaultOutcome   DeliveryState
	Outcomes         []Symbol
	Capabilities     []Symbol
}

func (s *Source) layout(f *fields) {
	s.Terminus.layout(f)
	f.symbol("distribution-mode", &s.DistributionMode)
	f.entries("filter", &s.Filter)
	nested(f, "default-outcome", &s.DefaultOutcome)
	f.symbols("outcomes", &s.Outcomes)
	f.symbols("capabilities", &s.Capabilities)
}

func (*Source) code() uint64 { return codeSource }

// Target is where a link's messages go.
type Target struct {
	Terminus
	Capabilities []Symbol
}

func (t *Target) layout(f *fields) {
	t.Terminus.layout(f)
	f.symbols("capabilities", &t.Capabilities)
}

func (*Target) code() uint64 { return codeTarget }

// The descriptors of the filters that JMS clients use.
const (
	selectorCode uint64 = 0x0000468C_00000004
	selectorName Symbol = "apache.org:selector-filter:string"
	noLocalCode  uint64 = 0x0000468C_00000003
	noLocalName  Symbol = "apache.org:no-local-filter:list"
)

// Filters is what a source's filter set asks for.
type Filters struct {
	// Selector is the JMS selector. Several are joined with AND.
	Selector string
	NoLocal  bool
	// Applied holds the entries that were understood, to be echoed in the answering attach.
	Applied Map
}

// ParseFilters reads Source.Filter. A filter is known by its descriptor, since clients differ on the key.
func ParseFilters(set Map) (Filters, error) {
	var filters Filters
	var selectors []string
	for _, entry := range set {
		filter, _ := entry.Value.(Described)
		switch filter.Descriptor {
		case selectorCode, selectorName:
			text, ok := asText(filter.Value)
			if !ok {
				return Filters{}, Errorf(InvalidField, "a selector must be a string, not a %T", filter.Value)
			}
			if strings.TrimSpace(text) != "" {
				selectors = append(selectors, text)
			}
		case noLocalCode, noLocalName:
			filters.NoLocal = true
		default:
			continue
		}
		filters.Applied = append(filters.Applied, entry)
	}
	if filters.Selector = strings.Join(selectors, ") AND ("); len(selectors) > 1 {
		filters.Selector = "(" + filters.Selector + ")"
	}
	return filters, nil
}

// FilterSet builds Source.Filter as Qpid JMS spells it.
func FilterSet(selector string, noLocal bool) (set Map) {
	if selector != "" {
		set = append(set, Entry{Symbol("jms-selector"), Described{selectorCode, selector}})
	}
	if noLocal {
		set = append(set, Entry{Symbol("no-local"), Described{noLocalCode, []any{}}})
	}
	return set
}
