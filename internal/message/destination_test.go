package message

import (
	"slices"
	"testing"
)

func TestDestinationText(t *testing.T) {
	for text, want := range map[string]Destination{
		"a.b": {Topic, "a.b"}, "queue://a": {Queue, "a"}, "temp-queue://a": {TempQueue, "a"}, "temp-topic://a": {TempTopic, "a"},
	} {
		if got := ParseDestination(text, Topic); got != want || ParseDestination(got.String(), Queue) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestCompositeParts(t *testing.T) {
	got := Destination{Queue, "a, topic://a,,queue://a,b"}.Parts()
	if !slices.Equal(got, []Destination{{Queue, "a"}, {Topic, "a"}, {Queue, "b"}}) {
		t.Errorf("got %v", got)
	}
}

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string][]string{
		">": {"a", "a.b", "a.b.c", "ab"}, "a.>": {"a", "a.b", "a.b.c"}, "*": {"a", "ab"}, "a.*": {"a.b"}, "*.b.*": {"a.b.c"}, "a*": nil,
	} {
		d := Destination{Topic, pattern}
		got := slices.DeleteFunc([]string{"a", "a.b", "a.b.c", "ab"}, func(name string) bool { return !d.Matches(Destination{Topic, name}) })
		if !slices.Equal(got, want) || d.IsPattern() != (want != nil) || d.Matches(Destination{Queue, "a"}) {
			t.Errorf("%s covers %v, want the topics %v", pattern, got, want)
		}
	}
}
