# A copy of ../rbac.yaml, since kustomize reads no file above an overlay.
# A trusted App may hold any object, roles and bindings included, so no
# shorter list of rules would be a real limit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hawser
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: hawser
    namespace: hawser-system
