package openwire

import "testing"

var hotCommands = []struct {
	command      Command
	decodeAllocs float64
}{
	{kilobyteMessage(), 2},
	{&MessageDispatch{Consumer: testConsumer, Destination: testQueue, Message: *kilobyteMessage()}, 2},
	{&MessageAck{Destination: testQueue, Consumer: testConsumer, Type: AckStandard, First: MessageID{testLabel, 1}, Last: MessageID{testLabel, 1}, Count: 1}, 0},
	{&Response{CorrelationID: 1}, 0},
	{&TransactionInfo{Connection: testConnection, Transaction: testLocal, Op: TxCommitOnePhase}, 0},
}

// repeaters returns functions that encode and decode the command as a connection does.
func repeaters(t testing.TB, command Command) (write, read func()) {
	var encoder Encoder
	var decoder Decoder
	frame, buf := encode(t, MaxVersion, command), make([]byte, 0, 4096)
	write = func() {
		if _, err := encoder.Append(buf, command); err != nil {
			t.Error(err)
		}
	}
	read = func() {
		if _, err := decoder.Decode(frame); err != nil {
			t.Error(err)
		}
	}
	return write, read
}

func TestHotCommandsAllocateLittle(t *testing.T) {
	for _, hot := range hotCommands {
		write, read := repeaters(t, hot.command)
		if writes, reads := testing.AllocsPerRun(100, write), testing.AllocsPerRun(100, read); writes > 0 || reads > hot.decodeAllocs {
			t.Errorf("%T: %v allocations to encode and %v to decode, want 0 and %v", hot.command, writes, reads, hot.decodeAllocs)
		}
	}
}

func BenchmarkHotCommands(b *testing.B) {
	for _, hot := range hotCommands {
		write, read := repeaters(b, hot.command)
		run := func(direction string, step func()) {
			b.Run(direction+"/"+hot.command.code().String(), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
			})
		}
		run("Encode", write)
		run("Decode", read)
	}
}
