# Add this to an install of your own, or to ../../least-privilege.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - disruption-budget.yaml
replicas:
  - name: hawser
    count: 3
patches:
  - target:
      kind: Deployment
      name: hawser
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --shard
      - op: add
        path: /spec/template/spec/topologySpreadConstraints
        value:
          - topologyKey: kubernetes.io/hostname
            maxSkew: 1
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels:
                app.kubernetes.io/name: hawser
