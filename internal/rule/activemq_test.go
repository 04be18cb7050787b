//go:build interop

package rule_test

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/rule"
)

// classPath names jars from Debian's libactivemq-java.
const classPath = "/usr/share/java/activemq-client.jar:/usr/share/java/activemq-broker.jar:" +
	"/usr/share/java/geronimo-jms_1.1_spec.jar:/usr/share/java/hawtbuf.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"

// grammar stays clear of the differences that docs/rules.md lists.
var grammar = map[string][]string{
	"C": {"V = V", "V <> V", "V < V", "V >= V", "V IS NULL", "V BETWEEN V AND V", "V NOT BETWEEN V AND V", "V LIKE '5%'",
		"N IN ('5','UK')", "N NOT IN ('5')", "( C AND C )", "( C OR C )", "C AND C OR C", "NOT ( C )", "NOT N", "N", "flag", "REGEX('5', N )"},
	"V": {"N", "N", "N", "N", "b", "h", "5", "0", "-2", "2147483647", "5.0", "0.5", "'5'", "V + V", "V - V", "V * V", "V / V", "V % V", "( V )", "( - N )"},
	"N": {"i", "l", "d", "s", "country", "x", "JMSPriority", "JMSTimestamp"},
}

func generate(random *rand.Rand, symbol string) string {
	choices := grammar[symbol]
	if choices == nil {
		return symbol
	}
	words := strings.Fields(choices[random.IntN(len(choices))])
	for i, word := range words {
		words[i] = generate(random, word)
	}
	return strings.Join(words, " ")
}

func TestAnswersAreActiveMQs(t *testing.T) {
	var selectors []string
	for _, e := range examples(t) {
		if !e.weirOnly {
			selectors = append(selectors, e.selector)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		selector := generate(random, "C")
		selectors = append(selectors, selector, rule.ConvertStrings+selector)
	}
	var complaints strings.Builder
	oracle := exec.CommandContext(t.Context(), "java", "-cp", classPath, "testdata/Oracle.java")
	oracle.Stdin, oracle.Stderr = strings.NewReader(strings.Join(selectors, "\n")), &complaints
	output, err := oracle.Output()
	answers := strings.Fields(string(output))
	if err != nil || len(answers) != len(selectors) {
		t.Fatalf("%d answers to %d selectors: %v\n%s", len(answers), len(selectors), err, &complaints)
	}
	m, tally := sample(), map[string]int{}
	for i, selector := range selectors {
		tally[answers[i]]++
		if got := answer(selector, m); got != answers[i] {
			t.Errorf("%s: got %s, ActiveMQ says %s", selector, got, answers[i])
		}
	}
	t.Log(tally)
}
