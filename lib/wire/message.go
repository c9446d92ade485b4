package wire

// Challenge is the first event of a connection. The client signs it.
type Challenge struct {
	Nonce string `json:"nonce"`
	TS    int64  `json:"ts"`
}

// ConnectParams is the first request of a connection.
type ConnectParams struct {
	MinProtocol int      `json:"minProtocol"`
	MaxProtocol int      `json:"maxProtocol"`
	Client      Client   `json:"client"`
	Role        string   `json:"role"`
	Scopes      []string `json:"scopes"`
	Caps        []string `json:"caps,omitzero"`
	Commands    []string `json:"commands,omitzero"`
	Auth        Auth     `json:"auth,omitzero"`
	Device      Device   `json:"device,omitzero"`
}

// Client describes the connecting program. ID and Mode are enumerations of the Gateway's.
type Client struct {
	ID           string `json:"id"`
	Mode         string `json:"mode"`
	Version      string `json:"version"`
	Platform     string `json:"platform"`
	DeviceFamily string `json:"deviceFamily,omitzero"`
	DisplayName  string `json:"displayName,omitzero"`
}

// Auth holds the secret that a client presents.
type Auth struct {
	Token          string `json:"token,omitzero"`
	DeviceToken    string `json:"deviceToken,omitzero"`
	BootstrapToken string `json:"bootstrapToken,omitzero"`
	Password       string `json:"password,omitzero"`
}

// Device proves that the client holds a device key.
type Device struct {
	ID        string `json:"id"`
	PublicKey string `json:"publicKey"`
	Signature string `json:"signature"`
	SignedAt  int64  `json:"signedAt"`
	Nonce     string `json:"nonce"`
}

// CapLivePolicy is the capability of a gateway that applies a changed policy to what its connected nodes have
// declared, so that they need not connect anew.
const CapLivePolicy = "ockit.live-policy"

// Hello is the Gateway's answer to an accepted connect.
type Hello struct {
	Server struct {
		Version string `json:"version"`
	} `json:"server"`
	Features struct {
		Capabilities []string `json:"capabilities"`
	} `json:"features"`
	Auth struct {
		DeviceToken string `json:"deviceToken"`
	} `json:"auth"`
	Policy struct {
		MaxPayload     int   `json:"maxPayload"`
		TickIntervalMs int64 `json:"tickIntervalMs"`
	} `json:"policy"`
}

// PairResolved tells a node that an operator has decided on its commands.
type PairResolved struct {
	RequestID string `json:"requestId"`
	NodeID    string `json:"nodeId"`
	Decision  string `json:"decision"`
	TS        int64  `json:"ts"`
}

// InvokeRequest asks a node to run a command.
type InvokeRequest struct {
	ID             string `json:"id"`
	NodeID         string `json:"nodeId"`
	Command        string `json:"command"`
	ParamsJSON     string `json:"paramsJSON,omitzero"`
	TimeoutMs      int64  `json:"timeoutMs"` // zero means no deadline
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
	SessionKey     string `json:"sessionKey,omitzero"`
}

// InvokeResult ends an invoke.
type InvokeResult struct {
	ID          string `json:"id"`
	NodeID      string `json:"nodeId"`
	OK          bool   `json:"ok"`
	PayloadJSON string `json:"payloadJSON,omitzero"`
	Error       *Error `json:"error,omitzero"`
}

// InvokeCancel withdraws an invoke. The node sends no result for it.
type InvokeCancel struct {
	InvokeID string `json:"invokeId"`
	NodeID   string `json:"nodeId"`
}

// InvokeProgress carries a duplex frame to the Gateway, or with an empty Chunk a heartbeat.
type InvokeProgress struct {
	InvokeID string `json:"invokeId"`
	NodeID   string `json:"nodeId"`
	Seq      int    `json:"seq"`
	Chunk    string `json:"chunk"`
}

// InvokeInput carries a duplex frame to the node.
type InvokeInput struct {
	ID          string `json:"id"`
	NodeID      string `json:"nodeId"`
	Seq         int    `json:"seq"`
	PayloadJSON string `json:"payloadJSON"`
}
