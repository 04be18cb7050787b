package openwire

// BrokerInfo introduces a broker, right after its WireFormatInfo.
type BrokerInfo struct {
	Header
	// BrokerID is what XA's isSameRM compares.
	BrokerID string
	URL      string
	Name     string

	Slave, Master, FaultTolerant bool
	// Duplex and Network are set by a broker that opens a network bridge.
	Duplex, Network   bool
	ConnectionNumber  int64
	UploadURL         string
	NetworkProperties string
}

func (b *BrokerInfo) fields(c *coder) {
	c.brokerID(&b.BrokerID)
	c.string(&b.URL)
	c.ignoredArray(ignoreCommand) // peers
	c.string(&b.Name)
	c.bool(&b.Slave)
	c.bool(&b.Master)
	c.bool(&b.FaultTolerant)
	c.bool(&b.Duplex)
	c.bool(&b.Network)
	c.int64(&b.ConnectionNumber)
	c.string(&b.UploadURL)
	c.string(&b.NetworkProperties)
}

// ConnectionInfo opens a connection.
type ConnectionInfo struct {
	Header
	Connection ConnectionID
	ClientID   string
	Password   string
	User       string

	MasterConnector, Manageable, ClientMaster bool
	// FaultTolerant is set by a failover client, and FailoverReconnect when it comes back.
	FaultTolerant, FailoverReconnect bool
	ClientIP                         string
}

func (i *ConnectionInfo) fields(c *coder) {
	c.connectionID(&i.Connection)
	c.string(&i.ClientID)
	c.string(&i.Password)
	c.string(&i.User)
	c.brokerPath()
	c.bool(&i.MasterConnector)
	c.bool(&i.Manageable)
	c.bool(&i.ClientMaster)
	c.bool(&i.FaultTolerant)
	c.bool(&i.FailoverReconnect)
	c.string(&i.ClientIP)
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	Session SessionID
}

func (i *SessionInfo) fields(c *coder) { c.sessionID(&i.Session) }

// The special values of RemoveInfo.LastDelivered.
const (
	LastDeliveredNone    = -1
	LastDeliveredUnknown = -2
)

// RemoveInfo closes a connection, session, consumer or producer.
type RemoveInfo struct {
	Header
	// Object is a ConnectionID, SessionID, ConsumerID or message.Producer.
	Object any
	// LastDelivered is the broker sequence of the last message the application saw.
	LastDelivered int64
}

func (i *RemoveInfo) fields(c *coder) {
	c.removableID(&i.Object)
	c.int64(&i.LastDelivered)
}

// KeepAliveInfo shows that an idle link is alive.
type KeepAliveInfo struct{ Header }

func (*KeepAliveInfo) fields(*coder) {}

// ShutdownInfo is the last command before the socket closes.
type ShutdownInfo struct{ Header }

func (*ShutdownInfo) fields(*coder) {}

// FlushCommand asks the peer to flush its transport.
type FlushCommand struct{ Header }

func (*FlushCommand) fields(*coder) {}

// ControlCommand is an instruction in words, which current peers ignore.
type ControlCommand struct {
	Header
	Command string
}

func (cc *ControlCommand) fields(c *coder) { c.string(&cc.Command) }

// ConnectionError reports the failure of a command that wanted no response.
type ConnectionError struct {
	Header
	Exception  Exception
	Connection ConnectionID
}

func (e *ConnectionError) fields(c *coder) {
	c.exception(&e.Exception)
	c.connectionID(&e.Connection)
}

// ConnectionControl steers a failover client, which also opens with one.
type ConnectionControl struct {
	Header
	Close, Exit, FaultTolerant, Resume, Suspend bool
	// Brokers is a list of URLs, joined by commas.
	Brokers     string
	ReconnectTo string
	Rebalance   bool
	Token       []byte
}

func (cc *ConnectionControl) fields(c *coder) {
	c.bool(&cc.Close)
	c.bool(&cc.Exit)
	c.bool(&cc.FaultTolerant)
	c.bool(&cc.Resume)
	c.bool(&cc.Suspend)
	c.string(&cc.Brokers)
	c.string(&cc.ReconnectTo)
	c.bool(&cc.Rebalance)
	c.bytes(&cc.Token)
}
