package message

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Java's "modified UTF-8" writes NUL as C0 80, and a character above U+FFFF as
// two surrogates of three bytes each. All else is as in UTF-8.

// AppendJavaText appends text in modified UTF-8. Bytes that are not UTF-8 pass
// through, so a lone surrogate that FromJavaText kept goes back as it came.
func AppendJavaText(dst []byte, text string) []byte {
	start := 0
	for i := 0; i < len(text); i++ {
		if c := text[i]; c == 0 {
			dst = append(append(dst, text[start:i]...), 0xC0, 0x80)
			start = i + 1
		} else if c >= 0xF0 {
			r, size := utf8.DecodeRuneInString(text[i:])
			if size != utf8.UTFMax {
				continue
			}
			high, low := utf16.EncodeRune(r)
			dst = appendSurrogate(appendSurrogate(append(dst, text[start:i]...), high), low)
			i += size - 1
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

func appendSurrogate(dst []byte, r rune) []byte {
	return append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// FromJavaText returns modified UTF-8 as UTF-8. Standard UTF-8, which newer
// clients write in places, is returned as it is, without a copy.
func FromJavaText(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	text := make([]byte, 0, len(data))
	for len(data) > 0 {
		switch {
		case len(data) >= 2 && data[0] == 0xC0 && data[1] == 0x80:
			text, data = append(text, 0), data[2:]
		case len(data) >= 6 && data[0] == 0xED && data[1]&0xF0 == 0xA0 && data[3] == 0xED && data[4]&0xF0 == 0xB0:
			text, data = utf8.AppendRune(text, utf16.DecodeRune(surrogate(data), surrogate(data[3:]))), data[6:]
		default:
			text, data = append(text, data[0]), data[1:]
		}
	}
	return text
}

func surrogate(data []byte) rune {
	return 0xD000 | rune(data[1]&0x3F)<<6 | rune(data[2]&0x3F)
}
