# Nothing may connect to a pod of this namespace, except as the later policies allow. KubeRay sets the ray.io labels.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
  labels: {part: base}
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
  labels: {part: base}
spec:
  podSelector:
    matchLabels: {app: mlflow}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/is-ray-node: "yes"}
      ports:
        - port: 5000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray
  labels: {part: base}
spec:
  podSelector:
    matchLabels: {ray.io/is-ray-node: "yes"}
  policyTypes: [Ingress]
  ingress:
    - from:  # Ray and PyTorch choose their ports at random.
        - podSelector:
            matchLabels: {ray.io/is-ray-node: "yes"}
    - from:
        - podSelector:
            matchLabels: {app: submitter}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay}  # Where the operator is installed.
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: 8265
---
# Any pod of the Kubernetes cluster may call a RayService, which asks for the API key.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: serve
  labels: {part: base}
spec:
  podSelector:
    matchExpressions:
      - {key: ray.io/serve, operator: Exists}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
      ports:
        - port: 8000
