package api

import (
	"cmp"
	"context"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

func (a *API) addMonitoring() {
	huma.Register(a.huma, operation("version", "GET /v1/version", "Tell the server's version"), func(context.Context, *struct{}) (*answer[schema.Version], error) {
		return answerWith(schema.Version{Version: version(), Go: runtime.Version()}), nil
	})
	ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	a.addPlain(operation("health", "GET /healthz", "Answer while the process lives"), ok)
	a.addPlain(operation("readiness", "GET /readyz", "Answer while the broker takes requests"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-a.broker.Stopped():
			writeProblem(w, problemOf(broker.ErrStopped))
		default:
			ok(w, r)
		}
	}))
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics{a}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Two subscriptions can show the same name, which must not cost the whole scrape.
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: registry})
	a.addPlain(operation("metrics", "GET /metrics", "Give metrics to Prometheus"), scrape)
}

// addPlain registers a route that answers in text, and takes whatever query a monitor adds.
func (a *API) addPlain(op huma.Operation, handler http.Handler) {
	op = writing[string](a, op, "text/plain")
	a.huma.OpenAPI().AddOperation(&op)
	a.mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		handler.ServeHTTP(w, r)
	})
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(cmp.Or(info, &debug.BuildInfo{}).Main.Version, "(devel)")
}

// backlogMetrics are those that a destination and a subscription both have.
type backlogMetrics struct{ messages, oldest, consumers, ended *prometheus.Desc }

func newBacklogMetrics(subject string, labels ...string) backlogMetrics {
	desc := func(name, help string, more ...string) *prometheus.Desc {
		return prometheus.NewDesc("weir_"+subject+"_"+name, help, slices.Concat(labels, more), nil)
	}
	return backlogMetrics{
		desc("messages", "Messages that have not ended, by state.", "state"),
		desc("oldest_message_age_seconds", "How long the oldest waiting message has waited; 0 if there is none."),
		desc("consumers", "Open consumers."),
		desc("ended_total", "Messages that have ended, by outcome.", "outcome"),
	}
}

var (
	destinationMetrics  = newBacklogMetrics("destination", "destination")
	subscriptionMetrics = newBacklogMetrics("subscription", "destination", "subscription")
	enqueuedMetric      = prometheus.NewDesc("weir_destination_enqueued_total", "Messages that have arrived.", []string{"destination"}, nil)
)

func (m backlogMetrics) collect(out chan<- prometheus.Metric, b schema.Backlog, labels ...string) {
	with := func(label string) []string { return append(slices.Clip(labels), label) }
	for state, count := range map[string]int64{"ready": b.Ready, "in_flight": b.InFlight, "delayed": b.Delayed, "held": b.Held} {
		out <- prometheus.MustNewConstMetric(m.messages, prometheus.GaugeValue, float64(count), with(state)...)
	}
	for outcome, count := range map[string]uint64{"done": b.Totals.Done, "expired": b.Totals.Expired, "dead": b.Totals.Dead, "removed": b.Totals.Removed} {
		out <- prometheus.MustNewConstMetric(m.ended, prometheus.CounterValue, float64(count), with(outcome)...)
	}
	out <- prometheus.MustNewConstMetric(m.oldest, prometheus.GaugeValue, float64(b.OldestAgeMS)/1000, labels...)
	out <- prometheus.MustNewConstMetric(m.consumers, prometheus.GaugeValue, float64(b.Consumers), labels...)
}

// metrics reads the broker at each scrape, so a message's way pays nothing for them.
type metrics struct{ api *API }

// Describe sends nothing, since destinations come and go.
func (metrics) Describe(chan<- *prometheus.Desc) {}

func (m metrics) Collect(out chan<- prometheus.Metric) {
	s, err := m.api.session()
	if err == nil {
		m.collectTotals(out, s)
		// Temporary destinations would leave countless short series.
		names := slices.DeleteFunc(s.Destinations(), func(d message.Destination) bool { return d.Kind.IsTemporary() })
		err = eachStats(s, names, func(stats schema.Stats) { collectDestination(out, stats) })
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(destinationMetrics.messages, err)
	}
}

func collectDestination(out chan<- prometheus.Metric, stats schema.Stats) {
	destinationMetrics.collect(out, stats.Backlog, stats.Destination)
	out <- prometheus.MustNewConstMetric(enqueuedMetric, prometheus.CounterValue, float64(stats.Totals.Enqueued), stats.Destination)
	for _, sub := range stats.Subscriptions {
		if sub.Durable {
			subscriptionMetrics.collect(out, sub.Backlog, stats.Destination, sub.Name)
		}
	}
}

func (m metrics) collectTotals(out chan<- prometheus.Metric, s *broker.Session) {
	gauge := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("weir_"+name, help, nil, nil), prometheus.GaugeValue, float64(value))
	}
	t, full := m.api.broker.Totals(), int64(0)
	if t.DiskFull {
		full = 1
	}
	gauge("connections", "Open connections.", int64(len(m.api.connections(s))))
	gauge("prepared_transactions", "Distributed transactions that wait for their manager.", int64(t.Prepared))
	gauge("disk_full", "1 while sends are refused for lack of space.", full)
	gauge("disk_free_bytes", "Free space on the store's disk.", t.Free)
	gauge("disk_size_bytes", "The size of the store's disk.", t.Total)
	gauge("retained_bytes", "What ended messages hold, before compression.", t.Retained)
	gauge("window_bytes", "Waiting messages that are held in memory.", int64(t.WindowBytes))
	gauge("transaction_bytes", "What open transactions hold in memory.", int64(t.TransactionBytes))
}
