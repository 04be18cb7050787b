package store_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/storetest"
)

// A field added to Message fails here until the sample has it, and then below until it is stored.
func TestFullMessageSetsEveryField(t *testing.T) {
	var check func(path string, v reflect.Value)
	check = func(path string, v reflect.Value) {
		if v.IsZero() {
			t.Errorf("%s is not set", path)
		} else if v.Kind() == reflect.Struct {
			for field, value := range v.Fields() {
				check(path+"."+field.Name, value)
			}
		}
	}
	check("Message", reflect.ValueOf(*storetest.FullMessage()))
}

func TestMessageRoundTrip(t *testing.T) {
	for name, m := range map[string]*message.Message{
		"every field": storetest.FullMessage(),
		"null body":   {},
		"empty body":  {Body: message.Body{Kind: message.TextBody, Data: []byte{}}},
		"native only": {Native: []byte("native")},
	} {
		data := store.AppendMessage([]byte("prefix"), m)
		got, err := store.DecodeMessage(data[len("prefix"):])
		clear(data) // the result must not share it
		if err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, m)
		}
	}
}

func TestMessageCutBeforeItsBodyIsDamaged(t *testing.T) {
	m := storetest.FullMessage()
	data := store.AppendMessage(nil, m)
	for length := range len(data) - len(m.Body.Data) {
		if _, err := store.DecodeMessage(data[:length]); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%d of %d bytes: %v", length, len(data), err)
		}
	}
}

func FuzzDecodeMessage(f *testing.F) {
	f.Add(store.AppendMessage(nil, storetest.FullMessage()))
	f.Add(store.AppendMessage(nil, &message.Message{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := store.DecodeMessage(data)
		if err != nil {
			if !errors.Is(err, store.ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		if again, err := store.DecodeMessage(store.AppendMessage(nil, m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

// The broker skips a batch that is Empty and reuses one that is Reset, so neither may miss a field.
func TestBatchKnowsAllItsFields(t *testing.T) {
	var b store.Batch
	for field, value := range reflect.ValueOf(&b).Elem().Fields() {
		if value.Kind() != reflect.Slice {
			continue
		}
		value.Set(reflect.MakeSlice(field.Type, 1, 1))
		if b.Sync = true; b.Empty() {
			t.Errorf("a batch with %s is empty", field.Name)
		}
		if b.Reset(); value.Len() > 0 || b.Sync || !b.Empty() {
			t.Errorf("Reset left %s or Sync", field.Name)
		}
	}
}
