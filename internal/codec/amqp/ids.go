package amqp

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// typedID starts Qpid JMS's spelling of an id that is not a plain string.
const typedID = "ID:AMQP_"

// idText spells a message id or correlation id so that parseID restores its type.
func idText(id any) string {
	switch v := id.(type) {
	case nil:
		return ""
	case string:
		if strings.HasPrefix(v, typedID) {
			return typedID + "STRING:" + v
		}
		return v
	case uint64, uint32: // rhea sends a small number as a uint
		return typedID + "ULONG:" + valueText(v)
	case UUID:
		return typedID + "UUID:" + v.String()
	case []byte:
		return fmt.Sprintf("%sBINARY:%X", typedID, v)
	}
	return valueText(id)
}

func parseID(text string) any {
	rest, typed := strings.CutPrefix(text, typedID)
	if !typed {
		return text
	}
	switch form, content, found := strings.Cut(rest, ":"); {
	case !found:
	case form == "STRING", form == "NO_PREFIX":
		return content
	case form == "ULONG":
		if n, err := strconv.ParseUint(content, 10, 64); err == nil {
			return n
		}
	case form == "UUID":
		if raw, err := hex.DecodeString(strings.ReplaceAll(content, "-", "")); err == nil && len(raw) == len(UUID{}) {
			return UUID(raw)
		}
	case form == "BINARY":
		if raw, err := hex.DecodeString(content); err == nil {
			return raw
		}
	}
	return text
}

func (u UUID) String() string {
	text := hex.EncodeToString(u[:])
	return text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:]
}
