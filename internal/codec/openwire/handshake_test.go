package openwire

import (
	"math"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/message"
)

func TestNegotiateTakesTheLowerValues(t *testing.T) {
	for _, tc := range []struct {
		peer *WireFormatInfo
		want Options
	}{
		{Options{9, 100, time.Second, time.Second}.Info(), Options{9, 100, time.Second, time.Second}},
		{Options{MaxInactivity: time.Hour, InitialDelay: time.Hour}.Info(), Options{12, 1 << 20, 20 * time.Second, 5 * time.Second}},
		{&WireFormatInfo{Version: 99}, Options{Version: 12, MaxFrameSize: 1 << 20}},
		{&WireFormatInfo{Version: 10, Options: message.Map{
			{Name: keyMaxFrameSize, Value: int64(-1)},
			{Name: keyMaxInactivity, Value: int64(math.MaxInt64)},
			{Name: keyInitialDelayNMS, Value: int32(1000)},
		}}, Options{10, 1 << 20, 20 * time.Second, time.Second}},
	} {
		got, err := Negotiate(tc.peer, testOffer)
		wantEqual(t, err, nil)
		wantEqual(t, got, tc.want)
	}
}

func TestOldVersionIsRefused(t *testing.T) {
	_, err := Negotiate(&WireFormatInfo{Version: 8}, testOffer)
	wantError(t, err, "version 8 is too old")
	_, err = (&Encoder{Version: 8}).Append(nil, &KeepAliveInfo{})
	wantError(t, err, "version 8")
	_, err = (&Decoder{Version: 8}).Decode(encode(t, MaxVersion, &KeepAliveInfo{}))
	wantError(t, err, "version 8")
}

func TestIsHandshake(t *testing.T) {
	stream, err := new(Encoder).Append(nil, testOffer.Info())
	wantEqual(t, err, nil)
	wantEqual(t, IsHandshake(stream[:13]), true)
	wantEqual(t, IsHandshake(stream[:12]), false)
	wantEqual(t, IsHandshake([]byte("CONNECT\nhost:localhost\n")), false)
}
