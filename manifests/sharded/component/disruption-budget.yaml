apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hawser
  namespace: hawser-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hawser
