package api_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// BenchmarkBatches sends, receives and settles persistent messages. An operation is one
// message, and includes the little that the client does.
func BenchmarkBatches(b *testing.B) {
	const record = `{"sku":"A-1234","quantity":12,"note":"fragile"},`
	for _, size := range []int{100, 1 << 10, 1 << 20} {
		bodies := map[string]string{"text": strings.Repeat("x", size), "json": "[" + strings.Repeat(record, size/len(record)) + "0]"}
		for _, kind := range []string{"text", "json"} {
			b.Run(fmt.Sprintf("%s/%d", kind, size), func(b *testing.B) { benchmarkBatches(b, bodies[kind]) })
		}
	}
}

func benchmarkBatches(b *testing.B, text string) {
	w, count := start(b), max(min(1000, 1<<20/len(text)), 1)
	batch := batchOf(slices.Repeat([]string{text}, count)...)
	post := func(route, body string) []byte {
		got := w.roundTrip(w.request("POST "+route, body))
		equal(b, got.status, http.StatusOK)
		return got.body
	}
	b.ReportAllocs()
	b.SetBytes(int64(len(text)))
	b.ResetTimer()
	for done := 0; done < b.N; done += count {
		post("q/batch", batch)
		for left := count; left > 0; {
			var leases [][]byte
			for _, after := range bytes.Split(post("q/receive", `{"count":1000,"receiver":"r"}`), []byte(`"lease":`))[1:] {
				leases = append(leases, after[:bytes.IndexByte(after, '}')])
			}
			post("/v1/settle", `{"leases":[`+string(bytes.Join(leases, []byte(",")))+`]}`)
			left -= len(leases)
		}
	}
}
