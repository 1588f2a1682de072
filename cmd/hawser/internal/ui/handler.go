package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

// appHandler returns a handler that reads the App named in the path, and passes it to handle.
// It sends the result as JSON, or the error as text.
func appHandler[T any](user operate.Client, handle func(*http.Request, *v1alpha1.HawserApp) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		app, err := appIn(r, user)
		if err == nil {
			result, err = handle(r, app)
		}
		if err != nil {
			sendError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // It fails only if the page has gone.
	}
}

func appIn(r *http.Request, user operate.Client) (*v1alpha1.HawserApp, error) {
	at := kube.Apps.At(r.PathValue("namespace"), r.PathValue("name"))
	app, err := user.Get(r.Context(), at.Namespace, at.Name)
	if kube.IsGone(err, at) { // The error's own advice is about the command line's flags.
		message := fmt.Sprintf("there is no App %q in namespace %s. It may have been deleted.", at.Name, at.Namespace)
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusNotFound, Message: message}}
	}
	return app, err
}

// objectIn returns the object that a request's query names.
func objectIn(r *http.Request) (kube.Ref, error) {
	query := r.URL.Query()
	ref := kube.Ref{Group: query.Get("group"), Kind: query.Get("kind"), Namespace: query.Get("namespace"), Name: query.Get("name")}
	if ref.Kind == "" || ref.Name == "" {
		return ref, errors.New("the address names no object: it needs a kind and a name")
	}
	return ref, nil
}

// sendError passes on the API server's status code, if the error has one.
func sendError(w http.ResponseWriter, err error) {
	code := http.StatusUnprocessableEntity
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code >= http.StatusBadRequest {
		code = int(status.ErrStatus.Code)
	}
	http.Error(w, err.Error(), code)
}
