package cause

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
)

// This file takes out of a message what differs between Apps that fail alike.

const mask = "*"

var (
	// volatile matches times, durations, the names of Pods, and the local end of a connection.
	volatile = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)?|\b(\d+(\.\d+)?(ms|s|m|h))+\b|of Pod \S+|[\d.]+:\d+->`)
	// hash matches commits, revisions and digests.
	hash            = regexp.MustCompile(`\b[0-9a-f]{7,64}\b`)
	word            = regexp.MustCompile(`[\w.-]*\w`)
	filePath        = regexp.MustCompile(`[\w./-]+:?`)
	objectNamespace = regexp.MustCompile(`\b([A-Z]\w+) [a-z0-9-]+/`)
)

func withoutVolatile(message string) string {
	return hash.ReplaceAllString(volatile.ReplaceAllString(message, mask), mask)
}

// withoutWords masks whole words only, so that an App named a leaves the rest of a message alone.
func withoutWords(message string, words ...string) string {
	return word.ReplaceAllStringFunc(message, func(found string) string {
		if slices.Contains(words, found) {
			return mask
		}
		return found
	})
}

// withoutPath masks the App's folder before a colon, or at the start of a longer path. Elsewhere it may be an ordinary word.
func withoutPath(message string, app *v1alpha1.HawserApp) string {
	folder := strings.Trim(path.Clean("/"+app.Spec.Source.Path), "/")
	if folder == "" {
		return message
	}
	return filePath.ReplaceAllStringFunc(message, func(found string) string {
		if found == folder+":" || strings.HasPrefix(found, folder+"/") {
			return mask + strings.TrimPrefix(found, folder)
		}
		return found
	})
}

// withoutObjectNamespaces turns "Deployment shop/web" into "Deployment web".
func withoutObjectNamespaces(message string) string {
	return objectNamespace.ReplaceAllString(message, "$1 ")
}
