package amqp

import (
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

// consumerFor reads what a receiving client asks for, and returns the source to answer with.
func (l *sender) consumerFor(request *wire.Attach) (broker.ConsumerSpec, *wire.Source, error) {
	source := request.Source
	if source == nil {
		return l.resume(request)
	}
	filters, err := wire.ParseFilters(source.Filter)
	if err != nil {
		return broker.ConsumerSpec{}, nil, err
	}
	source.Filter = filters.Applied
	spec := broker.ConsumerSpec{Selector: filters.Selector, NoLocal: filters.NoLocal}
	if spec.Destination, err = l.locate(&source.Terminus, source.Capabilities); err != nil {
		return spec, nil, err
	}
	switch kind := spec.Destination.Kind; {
	case !kind.IsTopic():
		spec.Browse = source.DistributionMode == wire.DistributeCopy
		spec.Presettled = spec.Browse // the broker need not hear of a copy again
	case slices.Contains(source.Capabilities, wire.Shared):
		spec.Shared, spec.Subscription = true, l.sharedName(request.Name, source.Capabilities)
		spec.Subscription.Durable = source.Durable > 0
	case source.Durable > 0 && kind == message.Topic:
		spec.Subscription = broker.SubscriptionName{ClientID: l.client.ClientID, Name: request.Name, Durable: true}
	}
	if (spec.Shared || spec.Subscription.Durable) && spec.Subscription.Name == "" {
		return spec, nil, wire.Errorf(wire.InvalidField, "a durable or shared subscription is named by its link, and this link gives no name")
	}
	return spec, source, nil
}

// sharedName reads a link name such as "audit|global2", whose suffix only keeps a client's links apart.
func (l *sender) sharedName(linkName string, capabilities []wire.Symbol) broker.SubscriptionName {
	name, _, _ := strings.Cut(linkName, "|")
	if slices.Contains(capabilities, wire.Global) {
		return broker.SubscriptionName{Name: name, Durable: true}
	}
	return broker.SubscriptionName{ClientID: l.client.ClientID, Name: name, Durable: true}
}

// resume finds the durable subscription that a link with no source names. That is how JMS clients unsubscribe.
func (l *sender) resume(request *wire.Attach) (broker.ConsumerSpec, *wire.Source, error) {
	spec, found := l.client.FindSubscription(broker.SubscriptionName{ClientID: l.client.ClientID, Name: request.Name, Durable: true})
	if !found {
		capabilities := request.DesiredCapabilities
		if strings.Contains(request.Name, "|global") {
			capabilities = []wire.Symbol{wire.Global}
		}
		spec, found = l.client.FindSubscription(l.sharedName(request.Name, capabilities))
	}
	if !found {
		return spec, nil, wire.Errorf(wire.NotFound, "the link has no source, and there is no durable subscription %q", request.Name)
	}
	source := &wire.Source{
		Terminus:         wire.Terminus{Address: spec.Destination.String(), Durable: 2, ExpiryPolicy: wire.ExpireNever},
		DistributionMode: wire.DistributeCopy, Filter: wire.FilterSet(spec.Selector, spec.NoLocal),
		Capabilities: []wire.Symbol{wire.KindCapability(message.Topic)},
	}
	if spec.Shared {
		source.Capabilities = append(source.Capabilities, wire.Shared)
		if spec.Subscription.ClientID == "" {
			source.Capabilities = append(source.Capabilities, wire.Global)
		}
	}
	return broker.ConsumerSpec{Destination: spec.Destination, Subscription: spec.Subscription, Join: true}, source, nil
}
