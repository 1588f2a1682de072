package kube

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A server that refuses an object quotes it: its new values, its old ones, or all of it, in any encoding. No search for
// the secrets could find them all. So for an object that may hold one, the message is built anew from what is known to be safe.

// Confidential returns a client whose errors quote no object that it writes or deletes. For a Secret, no client's do.
func (c *Client) Confidential() *Client {
	other := *c
	other.confidential = true
	return &other
}

// Withholds reports whether objects of a resource may hold a secret, so that they must not be quoted.
func (c *Client) Withholds(r Resource) bool {
	return c.confidential || r.GroupKind() == Secrets.GroupKind()
}

// withhold takes the quotations out of the server's answer to a write, if the object may hold a secret.
func (c *Client) withhold(verb string, at ObjectKey, err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !c.Withholds(at.Resource) || isServersOwnFault(verb, status.ErrStatus) {
		return err
	}
	return &withheldError{message: withoutQuotes(status.ErrStatus), cause: err}
}

// isServersOwnFault is true of an error that is not about the object, such as one of storage.
// The server also answers 500 for a patch that does not fit the schema, and a webhook may answer anything.
func isServersOwnFault(verb string, status metav1.Status) bool {
	return status.Code >= http.StatusInternalServerError && verb != http.MethodPatch && !strings.Contains(status.Message, "webhook")
}

type withheldError struct {
	message string
	cause   error
}

func (w *withheldError) Error() string { return w.message }
func (w *withheldError) Unwrap() error { return w.cause }

// FullMessage returns all that the server said in an error. Use it to tell errors apart, and never show it.
func FullMessage(err error) string {
	if withheld, ok := errors.AsType[*withheldError](err); ok {
		return withheld.cause.Error()
	}
	return err.Error()
}

// quotedName matches the name of an object, a user or a resource, in either kind of quotes.
const quotedName = `["'][\w.:@/-]{0,300}["']`

// safePhrases match what the API server says in its own words, with nothing in it but names and numbers of its own.
// They are compiled when first needed, since that takes a megabyte, also in each render process.
var safePhrases = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(safePatterns, "|")) })

var safePatterns = []string{
	`admission webhook ` + quotedName + ` (denied the request|does not support dry run)`,
	`failed calling webhook ` + quotedName,
	`ValidatingAdmissionPolicy ` + quotedName + ` with binding ` + quotedName + ` denied request`,
	`violates PodSecurity ` + quotedName,
	`User ` + quotedName + ` cannot \w+ resource ` + quotedName + ` in API group ` + quotedName +
		`( in the namespace ` + quotedName + `| at the cluster scope)?`,
	`is attempting to grant RBAC permissions not currently held`,
	`(exceeded|failed) quota: [a-z0-9.-]+`,
	`^[\w.-]+ ` + quotedName + ` (not found|already exists)$`,
	`serviceaccount ` + quotedName + ` not found`,
	`namespace [a-z0-9-]+ because it is being terminated`,
	`the object has been modified`,
	`Apply failed with \d+ conflicts?`,
	`illegal base64 data`,
	`etcdserver: (request is too large|request timed out|leader changed|mvcc: database space exceeded)`,
	`connection refused|context deadline exceeded|no endpoints available|certificate signed by unknown authority`,
	`field is immutable|may not change once set`,
	`(provided port|provided IP) is already allocated`,
	`a lowercase RFC 1123 (label|subdomain) must consist of lower case alphanumeric characters`,
	`a valid (config key|label) must`,
	`must be greater than (or equal to )?(0|zero)\b`,
	`quantities must match the regular expression`,
	`does not match template .labels.`,
}

var (
	// schemaFault matches a line in which server-side apply says that a field does not fit the kind's schema.
	schemaFault = regexp.MustCompile(`(?m)(?:^ *|\): )(\.(?:[\w./-]|\[[^\]\n]*\])+): ` +
		`(field not declared in schema|duplicate entries|expected (?:list|map|string|boolean|numeric))`)
	// listKey matches how such a path picks an item of a list by a value, as in env[name="X"].
	listKey = regexp.MustCompile(`\[[^\]]*=[^\]]*\]`)
)

// maxFaults bounds the fields that one message names.
const maxFaults = 10

// withoutQuotes says who refused a request, and which fields were at fault in what way.
func withoutQuotes(status metav1.Status) string {
	var parts []string
	if status.Reason == metav1.StatusReasonInvalid && status.Details != nil {
		for _, cause := range status.Details.Causes {
			parts = append(parts, describeCause(cause))
		}
	}
	for _, fault := range schemaFault.FindAllStringSubmatch(status.Message, maxFaults) {
		parts = append(parts, listKey.ReplaceAllString(fault[1], "[*]")+": "+fault[2])
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if len(parts) == 0 {
		parts = safePhrases().FindAllString(status.Message, maxFaults)
	}
	if len(parts) == 1 && parts[0] == status.Message {
		return status.Message
	}

	// The status's Reason is left out too, since a webhook can put its whole message there.
	message := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", status.Code, http.StatusText(int(status.Code))))
	if len(parts) > 0 {
		message += ": " + strings.Join(slices.Compact(parts[:min(len(parts), maxFaults)]), "; ")
	}
	return message + " (the rest is withheld, since the object may hold a secret)"
}

// causeTypes has the API server's words for the ways in which a field can be invalid.
var causeTypes = map[metav1.CauseType]string{
	metav1.CauseTypeFieldValueNotFound:     "Not found",
	metav1.CauseTypeFieldValueRequired:     "Required value",
	metav1.CauseTypeFieldValueDuplicate:    "Duplicate value",
	metav1.CauseTypeFieldValueInvalid:      "Invalid value",
	metav1.CauseTypeFieldValueNotSupported: "Unsupported value",
	metav1.CauseTypeForbidden:              "Forbidden",
	metav1.CauseTypeTooLong:                "Too long",
	metav1.CauseTypeTooMany:                "Too many",
	metav1.CauseTypeTypeInvalid:            "Invalid type",
}

func describeCause(cause metav1.StatusCause) string {
	parts := append([]string{cause.Field, causeTypes[cause.Type]}, safePhrases().FindAllString(cause.Message, 1)...)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == "<nil>" }), ": ")
}
