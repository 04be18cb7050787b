//go:build interop

package openwire

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/message"
)

// TestLayoutsMatchActiveMQ needs Java 17 and Debian's libactivemq-java.
func TestLayoutsMatchActiveMQ(t *testing.T) {
	for version := MinVersion; version <= MaxVersion; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			offer := testOffer
			offer.Version = version
			sent := samples(version)
			for _, text := range awkwardTexts {
				sent = append(sent, &ControlCommand{Command: text})
			}
			lines := runPeer(t, version, append([]Command{offer.Info()}, sent...))
			read := func(line string) Command {
				frame, _, _ := strings.Cut(line, " ")
				return decode(t, version, unhex(t, frame)[PrefixSize:])
			}

			agreed, err := Negotiate(read(lines[0]).(*WireFormatInfo), offer)
			wantEqual(t, err, nil)
			wantEqual(t, agreed, offer)
			wantEqual(t, *read(lines[1]).(*Message).Envelope, message.Message{
				Destination:   message.Destination{Kind: message.Queue, Name: "orders"},
				Label:         message.Label{Producer: message.Producer{Connection: "ID:java", Session: 1, Number: 2}, Sequence: 3},
				CorrelationID: "é\x00😀",
				Properties:    message.Properties(nil).With(message.Field{Name: "n", Value: int32(15)}),
				Body:          message.Body{Kind: message.TextBody, Encoding: message.OpenWire, Data: textContent("hello")},
			})
			wantEqual(t, read(lines[2]).(*ConsumerInfo).Consumer, ConsumerID{"ID:java", 1, 2})
			wantEqual(t, read(lines[3]).(*BrokerInfo).Name, "java")

			for i, command := range sent {
				wantEqual(t, read(lines[4+i]), command)
				checkProperties(t, command, lines[4+i])
			}
		})
	}
}

func runPeer(t *testing.T, version int, commands []Command) []string {
	var input, stderr bytes.Buffer
	for _, command := range commands {
		frame := encode(t, version, command)
		fmt.Fprintf(&input, "%08x%x\n", len(frame), frame)
	}
	var jars []string
	for _, name := range []string{"activemq-client", "activemq-openwire-legacy", "hawtbuf", "geronimo-jms_1.1_spec", "geronimo-j2ee-management-1.1-spec", "slf4j-api"} {
		jars = append(jars, "/usr/share/java/"+name+".jar")
	}
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", strings.Join(jars, ":"), "testdata/Peer.java")
	java.Stdin, java.Stderr = &input, &stderr
	output, err := java.Output()
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(lines) != len(commands)+3 {
		t.Fatalf("Java printed %d lines for %d commands: %v\n%s", len(lines), len(commands), err, &stderr)
	}
	return lines
}

func unhex(t *testing.T, text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// javaNames gives ActiveMQ's property for each field, where the names differ.
var javaNames = map[string]string{
	"ID": "commandid", "URL": "brokerurl", "Name": "brokername", "Slave": "slavebroker", "Master": "masterbroker",
	"BrokerInfo.FaultTolerant": "faulttolerantconfiguration", "Duplex": "duplexconnection", "BrokerInfo.Network": "networkconnection",
	"ConnectionNumber": "connectionid", "UploadURL": "brokeruploadurl", "Connection": "connectionid", "User": "username",
	"MasterConnector": "brokermasterconnector", "Session": "sessionid", "Consumer": "consumerid", "Producer": "producerid",
	"ConsumerInfo.Prefetch": "prefetchsize", "MaxPending": "maximumpendingmessagelimit", "Subscription": "subscriptionname",
	"Network": "networksubscription", "OptimizedAck": "optimizedacknowledge", "TransactionInfo.Op": "type", "Op": "operationtype",
	"LastDelivered": "lastdeliveredsequenceid", "Object": "objectid", "Brokers": "connectedbrokers", "Rebalance": "rebalanceconnection",
	"MessageAck.Type": "acktype", "First": "firstmessageid", "Last": "lastmessageid", "Count": "messagecount",
	"FirstInGroup": "jmsxgroupfirstforconsumer", "Group": "groupid", "Label": "messageid", "Transaction": "transactionid",
}

// checkProperties compares fields by name. Writing a frame again cannot show two
// fields of one type that have changed places.
func checkProperties(t *testing.T, command Command, line string) {
	java := map[string]string{}
	for _, property := range strings.Fields(line)[1:] {
		name, value, _ := strings.Cut(property, "=")
		java[name] = string(unhex(t, value))
	}
	owner := reflect.TypeOf(command).Elem().Name()
	check := func(fields any) {
		value := reflect.ValueOf(fields).Elem()
		for i := range value.NumField() {
			field := value.Type().Field(i).Name
			want, ok := javaText(value.Field(i))
			if !ok || field == "BrokerSequence" || field == "Blank" {
				continue
			}
			name := javaNames[owner+"."+field]
			if name == "" {
				name = javaNames[field]
			}
			if name == "" {
				name = strings.ToLower(field)
			}
			if got, found := java[name]; !found || got != want {
				t.Errorf("%s.%s is %.80q, but Java's %s is %.80q (found: %v)", owner, field, want, name, got, found)
			}
		}
	}
	check(command.Head())
	check(command)
	if m, ok := command.(*Message); ok {
		check(m.Envelope)
	}
}

// javaText returns what Java prints for a value that is set and has a simple form.
func javaText(value reflect.Value) (string, bool) {
	if value.IsZero() && value.Kind() != reflect.Bool {
		return "", false
	}
	switch v := value.Interface().(type) {
	case SessionID:
		return fmt.Sprintf("%s:%d", v.Connection, v.Value), true
	case ConsumerID:
		return fmt.Sprintf("%s:%d:%d", v.Connection, v.Session, v.Value), true
	case TransactionID:
		if v.Kind == XATransaction {
			return "XID:[8,globalId=670ffffffff,branchId=62]", v == testXA
		}
		return fmt.Sprintf("TX:%s:%d", v.Connection, v.Value), true
	case fmt.Stringer:
		return v.String(), true
	case string:
		return strings.ToValidUTF8(v, "?"), true // as Java prints a lone surrogate
	}
	switch value.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Pointer, reflect.Interface:
		return "", false
	default:
		return fmt.Sprint(value), true
	}
}
