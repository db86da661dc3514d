# One run, on a cluster that ends with it. kustomization.yaml adds `rayClusterSpec`.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: storybook
  labels: {part: job}
spec:
  entrypoint: >-
    inkmill train illustrator --photos s3://YOUR-BUCKET/photos --art s3://YOUR-BUCKET/art
    --name storybook --workers 1-4 --minutes 60 --resume
  backoffLimit: 2  # Each retry has a new cluster, and resumes from the last checkpoint.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  submitterPodTemplate:
    metadata:
      labels: {app: submitter}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: inkmill:cpu
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
