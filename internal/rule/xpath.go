package rule

import (
	"bytes"
	"fmt"
	"io"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"
	"golang.org/x/net/html/charset"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

// maxXML bounds the bodies that are parsed, as a tree takes many times their size.
const maxXML = 16 << 20

// xpath parses what follows the keyword XPATH.
func (p *parser) xpath(start int) *node {
	n, at := p.node(opXPath, start), p.token.start
	path := p.pattern()
	n.text = "boolean(" + path + ")"
	for _, text := range []string{path, n.text} {
		if _, err := xpath.Compile(text); err != nil {
			p.fail(at, "expected an XPath 1.0 expression: %.200s", fmt.Sprint(err))
		}
	}
	return n
}

// xmlBody parses a body once, when the first rule asks.
type xmlBody struct {
	parsed   bool
	document *xmlquery.Node
}

func (x *xmlBody) selects(b message.Body, path string) (selected bool) {
	// The library reports an argument of the wrong type by panicking.
	defer func() { selected = recover() == nil && selected }()
	if !x.parsed {
		x.parsed = true
		x.document = parseXML(b)
	}
	// A compiled path keeps state as it runs, so goroutines cannot share one.
	return x.document != nil && xpath.MustCompile(path).Evaluate(xmlquery.CreateXPathNavigator(x.document)) == true
}

// parseXML returns nil for a body that is not well-formed XML within the limits.
func parseXML(b message.Body) *xmlquery.Node {
	b, err := body.ToPlain(b)
	if err != nil || b.Kind != message.TextBody && b.Kind != message.BytesBody || len(b.Data) > maxXML {
		return nil
	}
	options := xmlquery.DecoderOptions{Strict: true, CharsetReader: charset.NewReaderLabel}
	if b.Kind == message.TextBody {
		// Text is UTF-8 by now, whatever its declaration says.
		options.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	}
	source := bytes.NewReader(bytes.TrimPrefix(b.Data, []byte("\uFEFF")))
	document, err := xmlquery.ParseWithOptions(source, xmlquery.ParserOptions{Decoder: &options})
	if err != nil || !acceptable(document, 0) {
		return nil
	}
	return document
}

// acceptable refuses a DOCTYPE, as ActiveMQ does, and depth that the library would recurse through.
func acceptable(n *xmlquery.Node, depth int) bool {
	for ; n != nil; n = n.NextSibling {
		if n.Type == xmlquery.NotationNode || depth > maxDepth || !acceptable(n.FirstChild, depth+1) {
			return false
		}
	}
	return true
}
