package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/ownership"
)

const copyOfAnnotation = "hawser.dev/copy-of"

// A Copy is a Secret that is to be in other namespaces too.
type Copy struct {
	Namespace, Name string
	Type            corev1.SecretType
	Data            Data
	To              []string
	// Everywhere adds the namespaces that the App itself renders, which may not exist yet.
	Everywhere bool
}

// EveryNamespace stands for all of them in target.copySecrets.
const EveryNamespace = "*"

// CopyOf returns the copy that an App asks for, without the Secret's type and data. Existing are the target's namespaces, which
// matter only for [EveryNamespace]. Local is true if the target is the cluster that holds the App, and so the original.
func CopyOf(app *v1alpha1.HawserApp, spec v1alpha1.SecretCopy, existing []string, local bool) Copy {
	c := Copy{Namespace: app.Namespace, Name: spec.Name, Everywhere: slices.Contains(spec.Namespaces, EveryNamespace)}
	to := slices.Clone(spec.Namespaces)
	if c.Everywhere {
		to = append(to, existing...)
		for _, name := range app.Spec.Target.CreateNamespaces {
			to = append(to, string(name))
		}
	}
	slices.Sort(to)
	c.To = slices.DeleteFunc(slices.Compact(to), func(name string) bool {
		isOriginal := local && name == app.Namespace
		return name == EveryNamespace || isOriginal
	})
	return c
}

// copier generates the copies, so that a change in them alone runs no hook. They go as early as their namespace allows.
func copier(copies []Copy) apply.Generator {
	return func(set *apply.Set) (objects []apply.Object, err error) {
		first := 0
		for _, m := range set.Manifests {
			first = min(first, m.Phase)
		}
		for _, c := range copies {
			for _, namespace := range c.namespaces(set) {
				if _, rendered := set.Find(apply.Ref{Kind: "Secret", Namespace: namespace, Name: c.Name}); rendered {
					continue
				}
				secret := c.in(namespace)
				if home, _ := set.Find(apply.Ref{Kind: "Namespace", Name: namespace}); home.Phase != 0 || first != 0 {
					secret.Annotations["hawser.dev/phase"] = strconv.Itoa(cmp.Or(home.Phase, first))
				}
				data, err := json.Marshal(secret)
				if err != nil {
					return nil, err
				}
				objects = append(objects, apply.Object{JSON: data, Origin: "target.copySecrets", Optional: true})
			}
		}
		return objects, nil
	}
}

func (c Copy) namespaces(set *apply.Set) []string {
	all := slices.Clone(c.To)
	for _, m := range set.Manifests {
		if c.Everywhere && m.Ref.Group == "" && m.Ref.Kind == "Namespace" {
			all = append(all, m.Ref.Name)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (c Copy) in(namespace string) corev1.Secret {
	return corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.Name, Annotations: map[string]string{
			copyOfAnnotation: c.Namespace + "/" + c.Name,
			// The type of a Secret cannot be changed in place.
			"hawser.dev/update": "Recreate",
		}},
		Type: c.Type, Data: c.Data,
	}
}

// skipForeignSecrets keeps a copy from overwriting a Secret that is not this App's own copy.
func skipForeignSecrets(owner apply.Owner) apply.Filter {
	id := owner.ID()
	return func(m apply.Manifest, live *metav1.ObjectMeta) apply.Verdict {
		if m.Annotations[copyOfAnnotation] == "" || live == nil {
			return apply.Write
		}
		// A policy in the copy's namespace may remove the label.
		label := live.Labels[ownership.AppLabel]
		if label == id || (label == "" && live.Annotations[ownership.OwnerAnnotation] == owner.String()) {
			return apply.Write
		}
		return apply.Skip
	}
}
