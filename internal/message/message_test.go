package message

import "testing"

func TestLabelPrefersText(t *testing.T) {
	producer := Producer{"ID:host", 1, 2}
	for want, label := range map[string]Label{"": {}, "ID:host:1:2:3": {"", producer, 3}, "own": {"own", producer, 3}} {
		if got := label.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExpired(t *testing.T) {
	if m := (Message{Expiration: 10}); m.Expired(9) || !m.Expired(10) || new(Message).Expired(10) {
		t.Error("a message expires at its Expiration, and never without one")
	}
}

func TestAdvisoryRoundTrip(t *testing.T) {
	want := Advisory{
		Event: ConsumerAdded, Destination: Destination{Topic, "t"}, Connection: "c", Session: 1, Number: 2,
		ClientID: "id", User: "😀", Address: "address", Selector: "a = 1", Subscription: "s",
	}
	b := want.Body()
	if got, ok := b.Advisory(); !ok || got != want {
		t.Errorf("got %+v", got)
	}
	b.Data = b.Data[:len(b.Data)-1]
	if _, ok := b.Advisory(); ok {
		t.Error("accepted a truncated advisory")
	}
}
