# A standing cluster to send jobs to. kustomization.yaml gives the same spec to the RayJob and the RayService.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: inkmill
  labels: {part: cluster}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: ray-token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    securityContext: &unprivileged
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}

  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # Its cores are kept for the jobs' drivers and the server's ingress.
    template:
      spec:
        serviceAccountName: inkmill
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: inkmill:cpu
            envFrom: &environment
              - configMapRef: {name: inkmill}
              - secretRef: {name: inkmill}
            securityContext: *unprivileged
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: serve, containerPort: 8000}
            resources:
              limits: {cpu: "3", memory: 10Gi}  # One driver takes about 2 cores and 6 GB.

  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      # For `--accelerator L4`, say what the group has before it has a pod, and give it a nodeSelector to match:
      # resources: {"accelerator_type:L4": "1"}
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: inkmill
          automountServiceAccountToken: false  # Only the head's autoscaler calls Kubernetes.
          securityContext: *user
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: inkmill:cuda
              envFrom: *environment
              securityContext: *unprivileged
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}

    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: inkmill
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: ray
              image: inkmill:cpu
              envFrom: *environment
              securityContext: *unprivileged
              resources:
                limits: {cpu: "4", memory: 8Gi}
