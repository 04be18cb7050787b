package amqp

// span is a range of bytes that starts with a section's descriptor. It is empty for a missing section.
type span struct{ start, end int }

func (s span) of(data []byte) []byte { return data[s.start:s.end:s.end] }

// content returns a decoder that stands after the first descriptor of the span.
func (s span) content(data []byte) decoder {
	d := decoder{data: data[:s.end], at: s.start}
	d.descriptor(d.code())
	return d
}

// sections locates the parts of an encoded message. Delivery annotations are
// for one hop only, and are left out.
type sections struct {
	header, annotations, properties, application, body, footer span
	// bodyCode is the descriptor of the body's sections, or 0 if there are none.
	bodyCode uint64
}

// splitSections checks every value of a message, and decodes none.
func splitSections(payload []byte) (s sections, err error) {
	d := decoder{data: payload}
	for d.left() > 0 {
		start := d.at
		code := d.descriptor(d.code())
		if code < codeHeader || code > codeFooter {
			d.fail("descriptor %#x is not that of a message section", code)
			break
		}
		form := d.code()
		if d.skip(form); d.err != nil {
			d.err.Description = descriptors[code].name + ": " + d.err.Description
			break
		}
		var place *span
		want := byte(typeMap)
		switch code {
		case codeHeader:
			place, want = &s.header, typeList
		case codeDeliveryAnnotations:
			continue
		case codeAnnotations:
			place = &s.annotations
		case codeProperties:
			place, want = &s.properties, typeList
		case codeApplication:
			place = &s.application
		case codeFooter:
			place = &s.footer
		case codeData:
			place, want = &s.body, typeBinary
		case codeSequence:
			place, want = &s.body, typeList
		default:
			place, want = &s.body, families[form]
		}
		switch {
		case form == typeNull && code != codeValue: // some clients write a missing section this way
		case families[form] != want:
			d.fail("%s: got type code %#02x, want a %s", descriptors[code].name, form, descriptors[code].form)
		case place.end == 0:
			if *place = (span{start, d.at}); place == &s.body {
				s.bodyCode = code
			}
		case code == s.bodyCode && code != codeValue && place.end == start:
			place.end = d.at
		default:
			d.fail("%s: the section repeats or contradicts an earlier one", descriptors[code].name)
		}
	}
	return s, d.failure()
}

type header struct {
	durable       bool
	priority      Optional[uint8]
	ttl           uint32
	firstAcquirer bool
	deliveryCount uint32
}

func (h *header) layout(f *fields) {
	f.flag("durable", &h.durable)
	optional(f, "priority", &h.priority)
	number(f, "ttl", &h.ttl)
	f.flag("first-acquirer", &h.firstAcquirer)
	number(f, "delivery-count", &h.deliveryCount)
}

type properties struct {
	messageID, correlationID     any
	userID                       []byte
	to, replyTo, replyToGroupID  string
	subject, groupID             Optional[string]
	contentType, contentEncoding Symbol
	expiryTime, creationTime     int64
	groupSequence                Optional[uint32]
}

func (p *properties) layout(f *fields) {
	f.value("message-id", &p.messageID)
	f.binary("user-id", &p.userID)
	f.text("to", &p.to)
	f.optionalText("subject", &p.subject)
	f.text("reply-to", &p.replyTo)
	f.value("correlation-id", &p.correlationID)
	f.symbol("content-type", &p.contentType)
	f.symbol("content-encoding", &p.contentEncoding)
	f.time("absolute-expiry-time", &p.expiryTime)
	f.time("creation-time", &p.creationTime)
	f.optionalText("group-id", &p.groupID)
	optional(f, "group-sequence", &p.groupSequence)
	f.text("reply-to-group-id", &p.replyToGroupID)
}

// The sections below are walked by direct calls, which keeps them off the heap.

// open moves to the content of a section, and reports whether it is there.
func (d *decoder) open(s span) bool {
	if s.end == 0 || d.err != nil {
		return false
	}
	d.at = s.start
	d.descriptor(d.code())
	return true
}

func (f *fields) readHeader(s span) (h header) {
	if f.d.open(s) {
		outer := f.enterList()
		h.layout(f)
		f.leaveList(outer, codeHeader)
	}
	return h
}

func (f *fields) readProperties(s span) (p properties) {
	if f.d.open(s) {
		outer := f.enterList()
		p.layout(f)
		f.leaveList(outer, codeProperties)
	}
	return p
}

func (f *fields) writeProperties(p *properties) {
	start := f.beginList(codeProperties)
	p.layout(f)
	f.endList(start)
}

// section decodes a section that is a map.
func (d *decoder) section(s span) Map {
	if !d.open(s) {
		return nil
	}
	return d.entries(d.code())
}
