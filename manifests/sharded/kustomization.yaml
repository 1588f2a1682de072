# The default install, with three replicas that divide the Apps among themselves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crd
  - ../agent
  - rbac.yaml
components:
  - component
labels:
  - pairs:
      app.kubernetes.io/name: hawser
