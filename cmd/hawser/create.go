package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/cronspec"
	"hawser.dev/hawser/internal/kube"
)

type createFlags struct {
	cluster     *clusterFlags
	spec        v1alpha1.Spec
	chart       chartFlags
	credentials credentialFlags
	export      bool
}

func newCreateCommand() *cobra.Command {
	var f createFlags
	cmd := &cobra.Command{
		Use:   "create NAME (--url URL | --chart CHART)",
		Short: "Create an App, and the Secret with its credentials",
		Long: "Create an App. With credentials, also create the Secret NAME-git, or with no --url the Secret NAME-chart.\n" +
			"If either exists, nothing is written.\n\n" +
			"An App needs --service-account, unless the agent trusts its namespace. If the agent's Pods show that it does not,\n" +
			"a warning says so. If you may not read them, a note says what the App needs.",
		Example: "  hawser create shop -n hawser-system --url https://git.example.com/shop.git --path deploy --target-namespace shop\n" +
			"  hawser create shop --url git@git.example.com:shop.git --ssh-key id_ed25519 --known-hosts known_hosts --export\n" +
			"  hawser create web --chart web --chart-repository https://charts.example.com --chart-version 1.x --set replicas=2",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.cluster = addClusterFlags(cmd)
	f.addSpecFlags(cmd.Flags())
	f.credentials.add(cmd)
	cmd.Flags().BoolVar(&f.export, "export", false, "print the objects instead, any credentials included; needs no cluster")
	f.chart.add(cmd.Flags())
	cmd.MarkFlagsOneRequired("url", "chart")
	cmd.MarkFlagsMutuallyExclusive("ref", "semver")
	return cmd
}

func (f *createFlags) addSpecFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.spec.Source.URL, "url", "", "`URL` of the Git repository, or oci://HOST/PATH of an artifact")
	flags.StringVar(&f.spec.Source.Path, "path", "", "`FOLDER` in the repository (default: the root)")
	flags.StringVar(&f.spec.Source.Ref, "ref", "", "`REF` to follow: a branch, a tag or a commit (default: the remote's HEAD)")
	flags.StringVar(&f.spec.Source.Semver, "semver", "", "follow the highest tag in this `RANGE`")
	flags.StringVar((*string)(&f.spec.Target.Namespace), "target-namespace", "",
		"`NAMESPACE` for objects that name none (default: the App's)")
	flags.StringVar(&f.spec.Target.ServiceAccount, "service-account", "", "`NAME` of the ServiceAccount that the App acts as")
	flags.StringVar(&f.spec.Schedule, "schedule", "", "`WHEN` to poll Git: a duration, or cron (default: 1m)")
	flags.BoolVar(&f.spec.Suspend, "suspend", false, "set spec.suspend, so that nothing is applied yet")
}

func (f *createFlags) run(cmd *cobra.Command, arg string) error {
	namespace, name, err := splitAppName(arg, f.cluster.namespace)
	if err != nil {
		return err
	}
	f.cluster.namespace = namespace
	if err := f.check(name); err != nil {
		return err
	}
	if err := f.chart.addTo(&f.spec); err != nil {
		return err
	}
	credentials, err := f.credentials.read(cmd.InOrStdin())
	if err != nil {
		return err
	}
	objects, err := f.objects(name, credentials)
	if err != nil {
		return err
	}
	if !f.export {
		return f.create(cmd, objects)
	}
	f.noteTrust(cmd, namespace)
	for _, o := range objects {
		err = errors.Join(err, writeYAMLDocument(cmd.OutOrStdout(), o.body))
	}
	return err
}

// check catches mistakes that the CRD would accept, or that --export would let into Git unchecked.
func (f *createFlags) check(name string) error {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return fmt.Errorf("read name %q: %s", name, problems[0])
	}
	if f.spec.Schedule != "" {
		if _, err := cronspec.Parse(f.spec.Schedule); err != nil {
			return err
		}
	}
	return f.checkURL()
}

func (f *createFlags) checkURL() error {
	raw, flag := f.spec.Source.URL, "--url"
	if raw == "" {
		raw = cmp.Or(f.chart.Repository, f.chart.Chart)
		flag = "the chart's URL"
		if f.spec.Source != (v1alpha1.Source{}) || !strings.Contains(raw, "://") {
			return errors.New("--path, --ref, --semver and a --chart that is a folder need --url")
		}
	}
	return f.credentials.check(flag, raw)
}

// A createObject is an object to create, with its manifest as JSON.
type createObject struct {
	resource kube.Resource
	name     string
	body     []byte
}

// objects returns what to create. The Secret comes first, so that the App's first poll finds it.
func (f *createFlags) objects(name string, credentials map[string][]byte) (objects []createObject, err error) {
	secret := f.credentials.secret
	if len(credentials) > 0 {
		if f.spec.Source.URL == "" {
			secret = cmp.Or(secret, name+"-chart")
		}
		secret = cmp.Or(secret, name+"-git")
		body, err := secretManifest(f.cluster.namespace, secret, credentials)
		if err != nil {
			return nil, err
		}
		objects = append(objects, createObject{resource: kube.Secrets, name: secret, body: body})
	}
	if secret != "" && f.spec.Source.URL == "" {
		f.spec.Render.Helm.SecretRef = &v1alpha1.LocalRef{Name: secret}
	} else if secret != "" {
		f.spec.Source.SecretRef = &v1alpha1.LocalRef{Name: secret}
	}
	body, err := json.Marshal(v1alpha1.HawserApp{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: f.cluster.namespace},
		Spec:       f.spec,
	})
	return append(objects, createObject{resource: kube.Apps, name: name, body: body}), err
}

// create writes nothing unless every object passes a dry run.
func (f *createFlags) create(cmd *cobra.Command, objects []createObject) error {
	s, err := f.cluster.connect()
	if err != nil {
		return err
	}
	for _, o := range objects {
		if err := o.send(cmd.Context(), s, true); err != nil {
			return err
		}
	}
	f.warnIfUntrusted(cmd, s)
	for _, o := range objects {
		if err := o.send(cmd.Context(), s, false); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "created %s %s/%s\n", o.resource.Kind, s.namespace, o.name)
	}
	return nil
}

func (o createObject) send(ctx context.Context, s session, dryRun bool) error {
	options := kube.WriteOptions{Manager: "hawser-create", DryRun: dryRun, Response: kube.Metadata}
	_, err := s.client.Create(ctx, o.resource.At(s.namespace, ""), o.body, options)
	if apierrors.IsNotFound(err) && o.resource == kube.Apps {
		err = fmt.Errorf("%w; check that the namespace exists and that Hawser is installed", err)
	}
	if err != nil {
		return fmt.Errorf("create %s %s/%s: %w", o.resource.Kind, s.namespace, o.name, err)
	}
	return nil
}
