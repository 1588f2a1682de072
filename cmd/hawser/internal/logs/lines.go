package logs

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// cutMark ends a line that was too long.
const cutMark = " [...]"

// EachLine passes on each line of a log without its line break, until the log ends or each fails.
// It cuts a line after about maxLength bytes, and marks that. Bytes that are not UTF-8 become U+FFFD.
func EachLine(log io.Reader, maxLength int, each func(line string) error) error {
	reader := bufio.NewReaderSize(log, maxLength)
	for {
		data, err := reader.ReadSlice('\n')
		line := strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r")
		if errors.Is(err, bufio.ErrBufferFull) {
			line += cutMark
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = reader.ReadSlice('\n')
		}
		if len(data) > 0 {
			if err := each(strings.ToValidUTF8(line, "\uFFFD")); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
