package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

func newImagesCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "images [NAME]",
		Short: "Print the images that an App has resolved, as a kustomization's list",
		Long: `Print the tags and digests that an App's spec.images have resolved to, in the revision that is applied.
The output is the images field of a kustomization, for those who want them in Git.

With no NAME it covers every App of the namespace, or those of -l, and fails if two have different versions of one image.`,
		Example: "  hawser images shop >>deploy/production/kustomization.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	choice := addAppChoice(cmd, addClusterFlags(cmd))
	choice.allByDefault = true
	addOutputFlag(cmd, &format)
	cmd.ValidArgsFunction = completeAppNames(choice.cluster)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, query, err := choice.connect(cmd, args)
		if err != nil {
			return err
		}
		apps, err := s.find(cmd.Context(), query)
		if err != nil {
			return err
		}
		images, err := kustomizeImages(apps)
		if err != nil {
			return err
		}
		if len(apps) == 0 {
			cmd.PrintErrln(term.Lines(s.noApps(cmd.Context(), query)))
		} else if len(images) == 0 {
			printNote(cmd, "No image has been resolved: there is no spec.images, or no sync with it yet.")
		}
		format = cmp.Or(format, "yaml")
		return format.write(cmd.OutOrStdout(), map[string][]v1alpha1.Image{"images": images})
	}
	return cmd
}

// kustomizeImages returns the Apps' images, sorted by name.
func kustomizeImages(apps []*v1alpha1.HawserApp) ([]v1alpha1.Image, error) {
	byName, owners := map[string]v1alpha1.Image{}, map[string]string{}
	for _, app := range apps {
		for _, resolved := range app.Status.Images {
			image := v1alpha1.Image{Name: resolved.Name, NewTag: resolved.Tag, Digest: resolved.Digest}
			if other, found := byName[image.Name]; found && other != image {
				return nil, fmt.Errorf("the Apps %s and %s have different versions of %s; name one",
					owners[image.Name], app.Name, image.Name)
			}
			byName[image.Name] = image
			owners[image.Name] = app.Name
		}
	}
	images := []v1alpha1.Image{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		images = append(images, byName[name])
	}
	return images, nil
}
